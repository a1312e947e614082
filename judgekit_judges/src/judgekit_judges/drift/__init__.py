"""Watches a calibrated judge in production."""

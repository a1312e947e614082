"""Finds components, builds them from settings and tells two of them apart."""

"""Measuring a gate on repeated runs of one system."""

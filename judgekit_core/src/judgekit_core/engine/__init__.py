"""Runs a system over a dataset and grades what it says."""

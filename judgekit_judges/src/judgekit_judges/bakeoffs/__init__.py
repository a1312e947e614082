"""Compares two runs with a pairwise judge."""

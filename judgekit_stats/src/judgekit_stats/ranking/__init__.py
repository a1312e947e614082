"""Ranking several variants on the same items."""

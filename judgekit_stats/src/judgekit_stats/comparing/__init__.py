"""Pairing two runs item by item."""

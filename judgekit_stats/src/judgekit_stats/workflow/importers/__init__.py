"""Reads other tools' results as runs."""

"""Measures a judge against people, and lets it score only with a usable card."""

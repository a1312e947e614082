"""Deciding whether a change is blocked."""

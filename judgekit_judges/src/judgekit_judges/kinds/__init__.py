"""Kinds of judge. Each defines its labels, how its judges are asked, and its figures."""

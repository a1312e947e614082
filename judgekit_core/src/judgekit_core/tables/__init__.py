"""The one reader behind datasets, labels and score tables."""

"""Project-level commands built on the statistics: check and the importers."""

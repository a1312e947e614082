"""What people would have found: a run's pass rate, or the difference between two runs."""

"""The code grader."""

"""The built-in kinds of system under test."""

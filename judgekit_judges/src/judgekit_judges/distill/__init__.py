"""Trains a small classifier to stand in for people or for an expensive judge."""

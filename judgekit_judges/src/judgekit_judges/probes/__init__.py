"""Experiments that each measure one bias of a judge."""

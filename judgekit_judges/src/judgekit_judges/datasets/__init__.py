"""Drafts a golden set from documents, or reads one from production traces."""

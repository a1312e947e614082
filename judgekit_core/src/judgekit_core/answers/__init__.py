"""Parses answers: plain text, reasoning and the message formats of SDKs and traces."""

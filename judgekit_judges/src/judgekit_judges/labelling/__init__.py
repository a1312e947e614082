"""Draws a sample of outputs, and collects people's labels for it on a local page or a sheet."""

"""The built-in judges, and the prompt layout, reply parser and vote that they share."""

"""Online A/B experiments: a plan, and the analysis of an event table against it."""

"""The parts of `estimate`: the judged run, the sample of labels, the fit and the result."""

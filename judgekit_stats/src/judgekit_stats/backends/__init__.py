"""Stats backends: the ways of putting an interval on a rate, a difference and kappa."""

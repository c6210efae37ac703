"""Choose trials, fit a detector on them, and keep the best candidate."""

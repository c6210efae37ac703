"""Grids of detectors, training sets and test sets: their configs, sanity checks and reports."""

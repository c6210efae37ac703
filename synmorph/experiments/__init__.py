"""Grids of detectors, training sets and test sets: their configs, controls and reports."""

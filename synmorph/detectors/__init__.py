"""Morphing attack detectors, single-image (S-MAD) and differential (D-MAD), and their training."""

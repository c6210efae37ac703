"""Morphing attack detectors, single-image (S-MAD) and differential (D-MAD): their training, and experiments."""

"""Morphs of two faces, by landmarks or through a generator, and de-morphing."""

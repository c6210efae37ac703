"""Ray actors, and the drivers that schedule them."""

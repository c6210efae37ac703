"""Whether a long run will work, and how long it will take."""

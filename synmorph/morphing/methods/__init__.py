"""One file for each morph method."""

"""Make a dataset from a user's photos."""

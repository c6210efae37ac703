"""Who is in a dataset: base samples, the registry that keeps them apart, mated samples and pairs."""

"""Error rates, attack potential, quality, and the report."""

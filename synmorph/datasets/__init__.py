"""A dataset on a disk or on object storage: its format, and what can be done to one without a generator."""

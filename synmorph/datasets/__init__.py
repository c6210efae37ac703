"""A dataset on disk or on object storage: its manifest, shards, card, import, export and verification."""

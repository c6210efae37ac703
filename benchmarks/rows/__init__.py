"""The rows of `benchmarks.side_by_side`. Each times a path beside its baseline."""

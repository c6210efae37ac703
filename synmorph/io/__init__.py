"""Files, tables and storage."""

"""Face recognition systems (FRS) behind one small protocol."""

"""The papers' models against their publishers' code, on seeded random weights in the publishers' file formats."""

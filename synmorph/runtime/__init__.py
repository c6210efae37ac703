"""Devices, catalogues of named parts, the model cache, and how work is handed to workers."""

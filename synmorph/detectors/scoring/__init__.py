"""Score photos with a trained detector. The command, the Python API and the HTTP service all run this code."""

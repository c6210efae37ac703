"""The `synmorph` command: it parses, calls `synmorph.api`, and prints.

Commands import the API inside their bodies, so that `--help` loads nothing heavy.
"""

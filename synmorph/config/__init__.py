"""Settings as people write them, the settings of a build, and the presets."""

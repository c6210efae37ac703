"""One typed function per job. The command line and scripts both call these."""

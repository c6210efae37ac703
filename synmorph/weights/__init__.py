"""One record per pretrained file, and the verified store that holds the files."""

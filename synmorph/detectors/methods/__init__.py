"""One file for each detector, and the features that they share."""

"""What the detectors that train a network share: their settings, their batches and the training loop."""

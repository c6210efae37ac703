"""Simulate the choice of identities, with the real driver, registry and storage and a stand-in for the models."""

"""Random streams that depend on what they are for, never on the order in which work is done."""

import hashlib

import numpy as np


def derive_seed(*key: int | str) -> int:
    """A 63-bit seed from a key such as (seed, stage, id)."""
    digest = hashlib.sha256("\0".join(map(str, key)).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


def derive_rng(*key: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*key))

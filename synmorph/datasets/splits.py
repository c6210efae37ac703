"""How many identities each gender and split gets, and which."""

from collections.abc import Sequence

from synmorph.runtime.seeds import derive_seed


def gender_quotas(count: int) -> dict[str, int]:
    return {"female": count - count // 2, "male": count // 2}


def split_sizes(count: int, dev: float, test: float) -> dict[str, int]:
    """For one gender. A split gets two people or none, since one alone cannot be morphed; train is served first."""
    sizes = {"train": count, "dev": 0, "test": 0}
    reserved = 2 if dev + test < 1 else 0
    for split, share in (("test", test), ("dev", dev)):
        size = min(max(round(share * count), 2), sizes["train"] - reserved) if share else 0
        if size >= 2:
            sizes[split] = size
            sizes["train"] -= size
    return sizes


def assign_splits(identities: Sequence[str], dev: float, test: float, seed: int) -> dict[str, str]:
    """For one gender, in a seeded order that does not depend on the order given."""
    shuffled = sorted(identities, key=lambda identity: derive_seed(seed, "split", identity))
    splits = [split for split, size in split_sizes(len(shuffled), dev, test).items() for _ in range(size)]
    return dict(zip(shuffled, splits, strict=True))

"""How many identities each gender and split gets, and which."""

from collections import Counter
from collections.abc import Mapping, Sequence

from synmorph.runtime.seeds import derive_seed


def gender_quotas(count: int) -> dict[str, int]:
    return {"female": count - count // 2, "male": count // 2}


def split_sizes(count: int, dev: float, test: float) -> dict[str, int]:
    """Divide one gender. A split gets two people or none, since one alone cannot be morphed, and train comes first."""
    sizes = {"train": count, "dev": 0, "test": 0}
    reserved = 2 if dev + test < 1 else 0
    for split, share in (("test", test), ("dev", dev)):
        size = min(max(round(share * count), 2), sizes["train"] - reserved) if share else 0
        if size >= 2:
            sizes[split] = size
            sizes["train"] -= size
    return sizes


def assign_splits(
    identities: Sequence[str], dev: float, test: float, seed: int, placed: Mapping[str, int] | None = None
) -> dict[str, str]:
    """Place new people of one gender, in a seeded order that does not depend on the order given.

    `placed` counts those whom each split already holds. The new people bring the whole nearer to the shares.
    """
    have = Counter(placed or {})
    wanted = split_sizes(len(identities) + have.total(), dev, test)
    added = {split: max(size - have[split], 0) for split, size in wanted.items()}
    for split in added:  # a split that is over its share leaves too few people to fill the others
        added[split] -= min(added[split], sum(added.values()) - len(identities))
    for split in ("dev", "test"):
        if added[split] == 1 and not have[split]:  # one person alone cannot be morphed
            added[split], added["train"] = 0, added["train"] + 1
    shuffled = sorted(identities, key=lambda identity: derive_seed(seed, "split", identity))
    return dict(zip(shuffled, (split for split, size in added.items() for _ in range(size)), strict=True))

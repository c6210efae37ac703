import numpy as np
import pytest

from synmorph.datasets.manifest import ManifestRow, to_table
from synmorph.evaluation.shortcuts import COLUMNS, audit, surface_traits


def noise(rng):
    return rng.normal(rng.uniform(100, 150, 3), 9, (64, 64, 3)).astype(np.uint8)


def flat_corner(image):
    image[:8, :8] = image[:8, :8].mean((0, 1))


def wide_spread(image):
    image[24:40], image[40:56] = image[24:40] - 50, image[40:56] + 50


@pytest.mark.parametrize(
    ("leak", "spoil"), [(None, id), ("file size", id), ("background", flat_corner), ("colour statistics", wide_spread)]
)
def test_the_audit_finds_a_planted_leak_and_no_other(leak, spoil):
    rng, rows, traits, sizes = np.random.default_rng(0), [], {}, {}
    for number in range(400):
        morph = {"kind": "morph", "label": "morph", "method": "ubo"} if number % 2 else {"kind": "base"}
        rows.append(row := ManifestRow(id=str(number), identity=str(number // 4), source="", **morph))
        image = noise(rng)
        if number % 2:
            spoil(image)
        traits[row.id], sizes[row.id] = surface_traits(image, None), 1000 + (number % 2 and leak == "file size")
    found = audit(to_table(rows).to_pandas(), traits, sizes)["ubo"]
    assert [name for name in COLUMNS if found[name] > 0.65] == [leak] * bool(leak)

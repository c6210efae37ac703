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
    assert found["leaks"] == [leak] * bool(leak)


def test_chance_in_a_small_set_is_no_shortcut_and_a_rare_type_is_named():
    rows = [ManifestRow(id=f"b{n}", identity=str(n % 16), source="", kind="base") for n in range(48)]
    for method, count in (("ubo", 16), ("mipgan", 6)):
        morph = {"kind": "morph", "label": "morph", "method": method, "source": ""}
        rows += [ManifestRow(id=f"{method}{n}", identity=str(n), **morph) for n in range(count)]
    manifest, rng = to_table(rows).to_pandas(), np.random.default_rng(0)
    audits = [
        audit(manifest, {row.id: rng.normal(size=28) for row in rows}, {row.id: 1 for row in rows}) for _ in range(6)
    ]
    assert any(found["ubo"][name] > 0.6 for found in audits for name in COLUMNS)
    assert not any(found["ubo"]["leaks"] for found in audits)
    assert "6 people" in audits[0]["mipgan"]["not_audited"]

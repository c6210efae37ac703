import json
import os
from pathlib import Path

import numpy as np
import pytest

from synmorph.weights.records import RECORDS


@pytest.fixture
def slot(tmp_path, monkeypatch):
    """Switches to an empty store that pins no hash. `slot(name)` is where that model's file belongs."""
    monkeypatch.setenv("SYNMORPH_MODELS", str(tmp_path))
    (tmp_path / "records.json").write_text(json.dumps({name: {"sha256": None, "by_hand": True} for name in RECORDS}))
    return lambda name: tmp_path / RECORDS[name].filename


@pytest.fixture
def peer(monkeypatch):
    """`peer(name)` is a publisher's checkout in the folder that SYNMORPH_PEERS names, made importable."""

    def peer(name):
        folder = Path(os.environ.get("SYNMORPH_PEERS", ""), name)
        if "SYNMORPH_PEERS" not in os.environ or not folder.is_dir():
            pytest.skip(f"SYNMORPH_PEERS names no folder that holds {name}")
        monkeypatch.syspath_prepend(folder)
        return folder

    return peer


@pytest.fixture
def published():
    """`published(name)` is what the publisher's code gave. Given its live `output`, checks that, or first saves it."""

    def published(name, output=None):
        file = Path(__file__).parent / "expected" / f"{name}.npy"
        if output is not None:
            if not file.exists():
                np.save(file, np.asarray(output, np.float32))
            np.testing.assert_allclose(output, np.load(file), atol=1e-4)
        return np.load(file)

    return published

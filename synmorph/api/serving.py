"""Serve morphs and scores over HTTP."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from synmorph.io.settings import read_yaml
from synmorph.serve.server import run
from synmorph.serve.settings import API_KEY, load_service


def serve(
    models: Sequence[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    morph: bool = True,
    api_key: str | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    address: str | None = None,
) -> None:
    """Serve until interrupted.

    `models` are at most one single-image and one differential detector, and by default the shipped two. Any `host` but
    loopback needs `api_key`, which is SYNMORPH_API_KEY by default. `settings`, such as `{"score.max_replicas": 4}`,
    override those in the YAML file `config`.
    """
    folders = [models] if isinstance(models, str | os.PathLike) else list(models)
    given = ({"models": list(map(str, folders))} if folders else {}) | ({} if morph else {"morphs": False})
    service = load_service(read_yaml(config) if config else {}, settings or {}, given)
    run(service, host, port, api_key or os.environ.get(API_KEY), address)

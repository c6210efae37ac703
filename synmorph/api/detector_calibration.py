"""Set a trained detector's threshold on a user's own data."""

import os
from collections.abc import Sequence
from pathlib import Path

from synmorph.api.scoring import score
from synmorph.detectors.model import Location, ModelInfo, read_model_info, with_threshold
from synmorph.detectors.scoring import labelled_scores
from synmorph.detectors.scoring.calibration import calibrate, check_enough, check_rates
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.io.text import printable
from synmorph.runtime.progress import say


def calibrate_detector(
    model: Location,
    scores: str | Path | Sequence[str | Path],
    out: Location,
    *,
    bpcer: float | None = None,
    macer: float | None = None,
    source: str | None = None,
    morph_label: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> ModelInfo:
    """Copy a model to `out`, with a threshold that is set on a table of its `scores`, or on photos or their folders.

    The threshold flags at most the share `bpcer` of the bona fides, or clears at most the share `macer` of the morphs.
    With neither, it lies where the two rates are closest or, if there are no morphs, at a BPCER of 1%. Photos are bona
    fide unless they are sorted into folders named `bonafide` and `morph`. `source` names the data in the model's card.
    The copy's `training["threshold_set_on"]` holds the rates and their upper bounds.
    """
    check_rates(bpcer, macer)
    info = read_model_info(model)
    (folder := Folder(str(out))).require_empty()
    paths = [Path(scores)] if isinstance(scores, str | os.PathLike) else [Path(path) for path in scores]
    if len(paths) == 1 and not paths[0].is_dir():
        table = labelled_scores.from_table(paths[0], info, morph_label, unlabelled_are_bona_fide=bpcer is not None)
    elif info.differential:
        raise SynmorphError(
            f"{info.name} needs a probe for each photo. Score a table of them with `synmorph score --trials`, "
            "and give its output here."
        )
    else:
        labels = labelled_scores.label_photos(paths)
        if macer is not None and "morph" not in labels.values():
            check_enough(macer, 0, "morphs, in a folder named morph")
        results = score(list(labels), model=model, device=device, workers=workers, address=address)
        table = labelled_scores.from_results(results, labels)
    if failed := int(table["score"].isna().sum()):
        first = f" The first: {table['error'].dropna().iloc[0]}" if table["error"].notna().any() else ""
        say(f"{failed:,} of {len(table):,} have no score, and count in neither error rate.{first}")
    bonafide, morphs = (table["score"][table["label"] == label].dropna().to_numpy() for label in ("bonafide", "morph"))
    found = calibrate(bonafide, morphs, bpcer, macer)
    source = source or printable((paths[0] if len(paths) == 1 else paths[0].parent).absolute().name)
    record = {"source": source, "rule": found.rule, "bonafide": len(bonafide), "morph": len(morphs), "failed": failed}
    record |= {} if found.eer is None else {"eer": found.eer}
    for name, count in (("bpcer", found.bpcer), ("macer", found.macer)):
        record |= {name: count.rate, f"{name}_upper_bound": count.upper_bound} if count else {}
    return with_threshold(model, folder, found.threshold, record, found.sentences(source))

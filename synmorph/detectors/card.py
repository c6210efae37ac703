"""The card in a model's folder."""

from collections.abc import Iterator

from synmorph.detectors.info import TRUST_DETECTOR, ModelInfo
from synmorph.detectors.user_code import is_class_name
from synmorph.io import markdown
from synmorph.io.settings import flatten
from synmorph.weights import store


def model_card(info: ModelInfo) -> str:
    """Return the card as Markdown."""
    kind, probe = ("differential", " --probe LIVE") if info.differential else ("single-image", "")
    trust = f"{TRUST_DETECTOR}={info.detector} " if is_class_name(info.detector) else ""
    made = "trained" if "dev" in info.training else "stored"
    sections = [
        f"# {info.name}",
        f"A {kind} morphing attack detector, {made} by synmorph {info.synmorph}. "
        f"Scores lie from 0 to 1, and {info.threshold:.4f} or more means morph.",
        f"    {trust}synmorph score PHOTO{probe} --model THIS_FOLDER",
        *_training(info),
        "## Threshold",
        _threshold(info),
        *(["## Error rates", *map(markdown.escaped, info.error_rates)] if info.error_rates else []),
        "## Limits",
        "A detector seldom carries over to other cameras, morphing tools or print-scan images, or from synthetic faces "
        "to real ones. Measure it on data like yours, and set the threshold there with `synmorph calibrate "
        "detector`. A score is not a probability.",
        "## Settings",
        markdown.table(["setting", "value"], flatten(info.settings)),
        "## Licences",
        "The terms of the training data and of any pretrained backbone apply to these weights, and the FFHQ generators "
        "are non-commercial. Weights fitted to real people's photos may reveal them. Scoring also uses:",
        markdown.table(["model", "licence"], [[name, store.record(name).licence] for name in info.models]),
    ]
    return "\n\n".join(sections) + "\n"


def _training(info: ModelInfo) -> Iterator[str]:
    training = info.training
    if data := training.get("data"):
        yield from ("## Data", markdown.table(list(data[0]), [row.values() for row in data]))
    if training.get("simulated"):
        yield (
            "It was trained and checked on photos and morphs that it simulated from these bona fides. It read none of "
            "the dataset's own morphs."
        )
    if overlap := training.get("overlap"):
        shared = ", ".join(f"{kind} {count:,}" for kind, count in overlap.items())
        yield f"These data overlap the test splits ({shared}), which flatters any figure measured there."
    if training.get("shuffled_labels"):
        yield "The labels were shuffled. This model is a control, and detects nothing."
    if dev := training.get("dev"):
        yield "## On the dev split"
        yield (
            f"The EER is {dev['eer']:.1%} and the AUC {dev['auc']:.3f}. Dev also chose the model, so these figures "
            "flatter it."
        )


def _threshold(info: ModelInfo) -> str:
    balanced = "where the two error rates are closest"
    if not (own := info.training.get("threshold_set_on")):
        return f"It was set {balanced} on the dev split."
    rule, source = markdown.escaped(own.get("rule", balanced)), markdown.escaped(own["source"])
    eer = "" if own.get("eer") is None else f", with an EER of {own['eer']:.1%}"
    return f"It was set {rule} on {source}: {own['bonafide']:,} bona fide trials and {own['morph']:,} morphs{eer}."

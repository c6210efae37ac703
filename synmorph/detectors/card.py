"""The card in a model's folder."""

from typing import TYPE_CHECKING

from synmorph.io import markdown
from synmorph.io.settings import flatten
from synmorph.weights import store

if TYPE_CHECKING:
    from synmorph.detectors.model import ModelInfo


def model_card(info: "ModelInfo") -> str:
    training = info.training
    kind, probe = ("differential", " --probe LIVE") if info.differential else ("single-image", "")
    sections = [
        f"# {info.name}",
        f"A {kind} morphing attack detector, trained by synmorph {info.synmorph}. "
        f"Scores lie from 0 to 1, and {info.threshold:.4f} or more means morph.",
        f"    synmorph score PHOTO{probe} --model THIS_FOLDER",
    ]
    if data := training.get("data"):
        sections += ["## Data", markdown.table(list(data[0]), [row.values() for row in data])]
    if overlap := training.get("overlap"):
        shared = ", ".join(f"{kind} {count:,}" for kind, count in overlap.items())
        sections.append(f"These data overlap the test splits ({shared}), which flatters any figure measured there.")
    if training.get("shuffled_labels"):
        sections.append("The labels were shuffled. This model is a control, and detects nothing.")
    if dev := training.get("dev"):
        sections += [
            "## On the dev split",
            f"The EER is {dev['eer']:.1%} and the AUC {dev['auc']:.3f}. Dev also chose the model, so these figures "
            "flatter it.",
        ]
    where = "the dev split"
    if own := training.get("threshold_set_on"):
        where = f"{markdown.escaped(own['source'])}: {own['bonafide']:,} bona fide trials and {own['morph']:,} morphs, "
        where += f"with an EER of {own['eer']:.1%}"
    sections += ["## Threshold", f"It lies where the two error rates are closest on {where}."]
    sections += [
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

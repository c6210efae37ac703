"""What the name of a folder says about the photos in it."""

import re
from dataclasses import dataclass
from functools import lru_cache

from synmorph.datasets.importing import vocabulary

TOOLS = r"opencv|face_?morpher|web_?morph|mipgan(_?(i+|[12]))?|mordiff|amsl|ubo"
SUGGESTS_MORPHS = re.compile(r"(?<!syn)morph|attack|mipgan|stylegan|mordiff|(?<![a-z])(fakes?|spoof)(?![a-z])", re.I)
"""Finds the words in a name after which its photos are not taken for bona fide."""

_MORPHS = r"(morph(s|ed|es|ing)?|attacks?|fakes?)(_?attacks?)?"
_BONA_FIDES = r"bona_?fides?(_.+)?|bf|genuines?|real|authentic|raw|originals?|non?_?morph(s|ed)?"
_NO_TOOL = r"parent|source|bona|genuine|real|probe|free|input|original|raw"
_FILLERS = {"images", "imgs", "photos", "faces", "samples", "data", "set", "cropped", "aligned", "digital", ""}
_SITTINGS = r"neutral|smiling|passport|document|gate|live|(session|sitting|visit|day)_?\d*"
_SMDD_SPLITS = {"t": "train", "d": "dev", "e": "test"}


@dataclass(frozen=True)
class Meaning:
    label: str | None = None
    method: str | None = None
    split: str | None = None
    role: str | None = None
    scanned: bool = False
    describes: bool = False
    """Whether the whole name is understood, so that it is no person's or tool's."""
    layout: str | None = None
    """The published layout that has such a folder."""


@lru_cache(maxsize=4096)
def meaning(name: str) -> Meaning:
    name = name.lower().strip()
    if smdd := re.fullmatch(r"(?:os?\d+k_bf|(m\d+k))_([tde])(_cropped)?", name):
        return Meaning("morph" if smdd[1] else "bonafide", split=_SMDD_SPLITS[smdd[2]], describes=True, layout="smdd")
    if amsl := re.fullmatch(r"londondb_(?:genuine|(morph)).*", name):
        return Meaning("morph" if amsl[1] else "bonafide", amsl[1] and "amsl", describes=True, layout="amsl")
    if re.fullmatch(r"(neutral|smiling)_front", name):
        return Meaning("bonafide", describes=True, layout="frll")

    unscanned, scans = vocabulary.SCAN.subn(" ", name)
    words = re.split(r"[\s_-]+", unscanned)
    split = next((vocabulary.SPLITS[word] for word in words if word in vocabulary.SPLITS), None)
    role = next((vocabulary.ROLES[word] for word in words if word in vocabulary.ROLES), None)
    rest = "_".join(w for w in words if w not in _FILLERS and w not in vocabulary.SPLITS and w not in vocabulary.ROLES)
    label, method, layout = _class_of(rest)
    if label or not rest or re.fullmatch(_SITTINGS, rest):
        return Meaning(label, method, split, role, bool(scans), describes=True, layout=layout)
    return Meaning(scanned=bool(vocabulary.PRINT_SCAN.search(name)))


def is_side_view(name: str) -> bool:
    """Say whether this is one of FRLL's folders of faces that are turned aside."""
    return bool(re.fullmatch(r"(neutral|smiling)_(left|right)_(3quarter|profile)", name.lower()))


def _class_of(name: str) -> tuple[str | None, str | None, str | None]:
    """Return the label, the morphing tool and the published layout that a name gives."""
    if re.fullmatch(_BONA_FIDES, name) and not (name.startswith("bona") and SUGGESTS_MORPHS.search(name)):
        return "bonafide", None, None
    if re.fullmatch(_MORPHS, name):
        return "morph", None, None
    if tool := re.fullmatch(rf"(?P<tool>{TOOLS})(_{_MORPHS})?", name):
        return "morph", tool["tool"], "mad22"
    if (tool := re.fullmatch(r"morph(s|ed)?_(?P<tool>.+)", name)) and not re.search(_NO_TOOL, name):
        return "morph", tool["tool"], "idiap"
    return None, None, None

"""The settings of a build. The defaults here are the `standard` preset; the other presets list where they differ."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from synmorph.errors import SynmorphError
from synmorph.io.settings import Names, Section, Share, flatten, merge, read_yaml, validate

GENERATIVE = ("latent", "mipgan")
"""The morph methods that need their parents' latents."""
PRESETS = Path(__file__).parent / "presets"

CosineDistance = Annotated[float, Field(ge=0, le=2)]
MatedKind = Literal["ifgs", "ifgd", "frpca"]
Attribute = Literal[
    "yaw",
    "pitch",
    "light",
    "smile",
    "age",
    "glasses",
    "headwear",
    "company",
    "clutter",
    "backdrop",
    "redness",
    "yellowness",
    "blur",
]


class Models(Section):
    generator: str = "mobilestylegan"
    directions: str | None = None
    """A file from `synmorph calibrate directions`. By default, the shipped one for the FFHQ generators."""
    recogniser: str = "sface"
    """Keeps identities apart, keeps mated samples close, and pairs subjects."""
    pose: str = "landmarks"


class Passport(Section):
    """What base and IFGS images must meet."""

    max_angle: PositiveFloat = 5
    """Of yaw and of pitch, in degrees."""
    min_eye_opening: NonNegativeFloat = 0.2
    max_bridge_edge: PositiveFloat = 10
    """More than this across the bridge of the nose is taken for glasses."""
    max_mouth_opening: PositiveFloat = 0.1
    """In inter-eye distances."""
    min_sharpness: NonNegativeFloat = 9


class Identities(Section):
    count: Annotated[int, Field(ge=1, le=10_000_000)] = 200
    dev: Share = 0.15
    test: Share = 0.25
    truncation: Annotated[float, Field(gt=0, le=1.5)] = 1
    min_distance: CosineDistance = 0.45
    distinct: bool = True
    """No two identities may match at the recogniser's shipped threshold either, where it has one."""
    steering: NonNegativeInt = 3
    """A candidate that is too close to the identities so far is moved away and rendered again, up to this often."""
    avoid: str | None = None
    """A folder of real people's photos, which identities keep the same distance from. Nothing of them is stored."""
    min_age: Annotated[float, Field(ge=18, le=60)] = 30
    """As predicted from the latent, which errs by about 7 years: hence the margin over 18."""
    neutral: dict[Attribute, float | None] = {
        "yaw": 0,
        "pitch": 0,
        "light": 0,
        "smile": 0.78,
        "backdrop": 0.62,
        "redness": 17.5,
        "yellowness": 15.5,
    }
    """Attributes that are set to a value."""
    at_most: dict[Attribute, float | None] = {
        "glasses": 1.1,
        "headwear": -0.05,
        "company": 0,
        "clutter": 0.1,
        "blur": -2.85,
    }
    """Attributes that are lowered to a value where they exceed it."""
    patience: PositiveInt = 300
    """The build stops after this many candidates in a row are rejected."""

    @model_validator(mode="after")
    def _splits_fit(self) -> Self:
        if self.dev + self.test > 1:
            raise ValueError("the shares dev and test add up to more than 1")
        return self


class Edited(Section):
    """IFGS and IFGD: moves along the attribute directions."""

    count: NonNegativeInt = 4
    edits: dict[Attribute, NonNegativeFloat]
    """The largest change of each attribute, in its own unit."""
    jitter: NonNegativeFloat = 0
    """A random move that leaves the attributes alone, as a share of the spread between people."""
    attempts: PositiveInt = 4
    """A rejected sample is drawn again, with smaller edits."""
    gate: Share = 0
    """The share of samples that look as if a gate's camera took them."""


class Frpca(Section):
    count: Annotated[int, Field(ge=0, le=55)] = 4
    max_deviations: PositiveFloat = 4
    bisections: NonNegativeInt = 1


class Mated(Section):
    kinds: Names[MatedKind] = ("ifgs", "ifgd", "frpca")
    max_distance: CosineDistance = 0.45
    ifgs: Edited = Edited(
        edits={"light": 0.2, "age": 6, "smile": 0.05, "backdrop": 0.2, "redness": 3, "yellowness": 4}, jitter=0.25
    )
    ifgd: Edited = Edited(
        edits={
            "yaw": 18,
            "pitch": 8,
            "light": 0.45,
            "smile": 0.45,
            "age": 10,
            "backdrop": 0.2,
            "redness": 4,
            "yellowness": 6,
        },
        jitter=0.25,
        gate=0.5,
    )
    frpca: Frpca = Frpca()


class Pairs(Section):
    """Pairs for each subject, the most similar first. None means every pair."""

    train: PositiveInt | None = 3
    dev: PositiveInt | None = 3
    test: PositiveInt | None = 3
    most_similar: PositiveInt | None = None
    """In place of the above: this many pairs in all, the most similar."""
    listed: tuple[tuple[str, str], ...] | None = None
    """In place of the above: these identities. `--pairs` reads them from a CSV file."""


class Mipgan(Section):
    steps: NonNegativeInt = 6
    learning_rate: PositiveFloat = 0.006
    """Few and short steps: longer ones please the recogniser in the loss, and lose ground on every other."""
    anneal: bool = False
    """Raise the rate from 0 and lower it again, with a short memory in Adam. It then bears a rate of 0.1."""
    recogniser: str = "sface"
    perceptual: str = "resnet18"
    size: Annotated[int, Field(ge=176, le=1024)] = 256
    """The side at which the losses see the images."""
    exact_every: PositiveInt = 4
    """The generator runs whole at every so many steps, and as a cheaper sketch between them."""
    batch: PositiveInt = 2
    """Pairs in a shard, which a GPU optimises together."""
    perceptual_weight: NonNegativeFloat = 0.1
    """For ResNet-18, whose features have another scale than the paper's VGG-16."""
    identity_weight: NonNegativeFloat = 10
    ms_ssim_weight: NonNegativeFloat = 1
    identity_difference_weight: NonNegativeFloat = 1


class Morphs(Section):
    methods: Names[str] = ("ubo", "opencv", "varied", "latent", "mipgan")
    alpha: Share = 0.5
    """The second parent's share."""
    any_parent: bool = True
    """A parent is its person's base or an IFGS image. With bases alone, whatever marks an IFGS image says bona fide."""
    balance: bool = True
    """`ubo` takes a little more of the guest inside the face, since all else is the host's."""
    keep_backdrop: bool = True
    """`opencv` takes what lies around the head from one parent. A dissolved backdrop would give the label away."""
    caps: dict[str, PositiveFloat | None] = {"mipgan": 1}
    """For a slow method, how many pairs it takes for each identity in the dataset."""
    mipgan: Mipgan = Mipgan()
    projection_steps: NonNegativeInt = 30
    """For each real photo, before `latent` or `mipgan` can morph it."""


class Config(Section):
    seed: NonNegativeInt = 0
    models: Models = Models()
    identities: Identities = Identities()
    passport: Passport = Passport()
    mated: Mated = Mated()
    controls: NonNegativeInt = 3
    """For each generated identity: enrolment images that were processed as a morph might be, and are bona fide."""
    pairs: Pairs = Pairs()
    morphs: Morphs = Morphs()
    compress: bool = False
    """Compressed PNGs are half the size, but their length hints at the label. An import makes its own choice."""
    check_models: bool = True
    """Whether a build first checks that its models behave, as `synmorph doctor` does."""


def load_config(
    preset: str | None = None,
    file: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    stored: Mapping[str, Any] | None = None,
) -> Config:
    """The settings over the file over the preset. With no preset named, a dataset's `stored` config stands in."""
    names = sorted(path.stem for path in PRESETS.glob("*.yaml"))
    if preset not in (None, *names):
        raise SynmorphError(f"There is no preset {preset!r}. Choose from: {', '.join(names)}.")
    base = stored if stored and not preset else read_yaml(PRESETS / f"{preset or 'standard'}.yaml")
    return validate(Config, merge(Config().model_dump(), base, read_yaml(file) if file else {}, settings or {}))


def grown(stored: Config, wanted: Config, morphed: bool = True) -> Config:
    """The config of a dataset after a further build. It may gain methods and kinds; nothing built may change."""
    free = ["identities.patience", "check_models", "mated.kinds", "morphs.methods"]
    free += [f"mated.{kind}" for kind in Mated().kinds if kind not in stored.mated.kinds]
    for method in {*wanted.morphs.methods, *Morphs().methods} - set(stored.morphs.methods if morphed else ()):
        free += [f"morphs.{method}", f"morphs.caps.{method}"]
    if not (morphed and set(GENERATIVE) & set(stored.morphs.methods)):
        free.append("morphs.projection_steps")
    for method, key in (("opencv", "morphs.keep_backdrop"), ("ubo", "morphs.balance")):
        if not (morphed and method in stored.morphs.methods):
            free.append(key)
    if not morphed:  # nothing depends on the pairs or the methods yet
        free += ["pairs", "morphs.alpha", "morphs.any_parent", "morphs.caps"]
    before, after = dict(flatten(stored.model_dump())), dict(flatten(wanted.model_dump()))
    changed = [
        f"{key} from {before.get(key)!s:.60} to {after.get(key)!s:.60}"
        for key in before | after
        if before.get(key) != after.get(key) and not any(f"{key}.".startswith(f"{prefix}.") for prefix in free)
    ]
    if changed:
        raise SynmorphError(
            f"This folder was built with other settings. You changed {', '.join(changed)}. "
            "A dataset can only gain morph methods and kinds of sample: build into a new folder."
        )
    union = {
        "mated.kinds": stored.mated.kinds + wanted.mated.kinds,
        "morphs.methods": (stored.morphs.methods if morphed else ()) + wanted.morphs.methods,
    }
    return validate(Config, merge(wanted.model_dump(), union))

"""The settings for base samples, mated samples and pairs. Their defaults are the `standard` preset's."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from synmorph.io.settings import Names, Section, Share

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
    """A folder of photos, or a dataset, whose people the identities keep away from. Nothing of them is stored."""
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

    @field_validator("listed")
    @classmethod
    def _are_two_people(cls, listed: tuple[tuple[str, str], ...] | None) -> tuple[tuple[str, str], ...] | None:
        for a, b in listed or ():
            if a == b:
                raise ValueError(f"{a} is paired with themselves, and one person gives no morph")
        return listed

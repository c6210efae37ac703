"""The `morphs` section of a build's settings, to which each morph method adds its own."""

from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeInt, PositiveFloat, create_model, field_validator

from synmorph.io.settings import Names, Section, Share
from synmorph.morphing.catalogue import METHODS
from synmorph.morphing.loss_settings import LossSettings


class CommonSettings(Section):
    methods: Names[str] = ("ubo", "opencv", "varied", "latent", "mipgan")
    alpha: Share = 0.5
    """The second parent's share."""
    any_parent: bool = True
    """A parent is its person's base or an IFGS image. With bases alone, whatever marks an IFGS image says bona fide."""
    caps: dict[str, PositiveFloat | None] = {"mipgan": 1}
    """For a slow method, how many pairs it takes for each identity in the dataset."""
    projection_steps: NonNegativeInt = 30
    """How many steps find a real photo's latent, before a method that needs latents can morph it."""
    projection: LossSettings = LossSettings()

    @field_validator("methods", "caps")
    @classmethod
    def _are_known(cls, names: Any) -> Any:
        for name in names:
            METHODS[name]
        return names


def _method_fields() -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name in METHODS:
        kind = METHODS.target(name)
        if not kind.has_own_section:
            fields |= {key: (field.annotation, field) for key, field in kind.Settings.model_fields.items()}
        elif kind.Settings.model_fields:
            fields[name] = (kind.Settings, kind.Settings())
    return fields


if TYPE_CHECKING:
    Morphs = CommonSettings
else:
    Morphs = create_model("Morphs", __base__=CommonSettings, __module__=__name__, **_method_fields())


def method_settings(morphs: CommonSettings, name: str) -> Section:
    """Return the settings of one method."""
    kind = METHODS.target(name)
    return getattr(morphs, name, None) or kind.Settings(**morphs.model_dump(include=set(kind.Settings.model_fields)))

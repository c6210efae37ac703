"""timm's networks, with pretrained weights from the store, from Hugging Face or from a file."""

from pathlib import Path
from typing import Any

import timm
import timm.data
import torch
from torch import Tensor, nn

from synmorph.errors import SynmorphError
from synmorph.weights import store

GRAIN = 4  # in levels of 255. Finer differences are amplified in proportion, and edges no further.


class Network(nn.Module):
    """A timm backbone with a linear head. It maps uint8 RGB crops, (N, size, size, 3), to (N, outputs)."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, backbone: str, outputs: int, size: int, pretrained: bool, weights: str | None = None, detail: float = 0
    ) -> None:
        super().__init__()
        self.detail = detail
        self.backbone = _create(backbone, size, pretrained, weights)
        with torch.no_grad():
            features = self.backbone.eval()(torch.zeros(1, 3, size, size)).shape[1]
        self.head = nn.Linear(features, outputs)
        expected = timm.data.resolve_model_data_config(self.backbone)
        for buffer, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(buffer, 255 * torch.tensor(expected[key]).view(3, 1, 1))
        self.to(memory_format=torch.channels_last)

    def forward(self, crops: Tensor) -> Tensor:
        pixels = crops.permute(0, 3, 1, 2).float()
        images = (pixels - self.mean) / self.deviation
        if self.detail:
            images = images + self.detail * torch.tanh(_high_pass(pixels) / GRAIN)
        features = self.backbone(images)
        with torch.autocast(crops.device.type, enabled=False):
            return self.head(features.float())


def _high_pass(pixels: Tensor) -> Tensor:
    """Subtract from each pixel the mean of its four neighbours. Whole numbers keep it exact on any device."""
    padded = nn.functional.pad(pixels, (1, 1, 1, 1), "replicate")
    return (
        pixels - (padded[..., :-2, 1:-1] + padded[..., 2:, 1:-1] + padded[..., 1:-1, :-2] + padded[..., 1:-1, 2:]) / 4
    )


def _create(backbone: str, size: int, pretrained: bool, weights: str | None) -> nn.Module:
    # Only timm's own names: one that starts with hf-hub: or local-dir: would let a stored model fetch what it likes.
    if ":" in backbone or not timm.is_model(backbone):
        raise SynmorphError(f"timm has no backbone {backbone!r}. Name one such as efficientnet_b0.ra_in1k.")
    if weights and pretrained and not Path(weights).is_file():
        raise SynmorphError(f"The weights {weights} are not a file.")
    file = (weights or _pinned(backbone)) if pretrained else None
    # For a tag that began as a JAX checkpoint, timm would take any file for one.
    overlay = {"file": file, "custom_load": str(file).endswith(".npz")}
    options: dict[str, Any] = {"pretrained_cfg_overlay": overlay} if file else {}
    name = backbone if pretrained else backbone.partition(".")[0]  # a stored model outlives its weights' tag
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = size
        return timm.create_model(name, pretrained, num_classes=0, **options)
    except Exception as error:  # the hub's client, timm and safetensors each raise their own
        cause = " ".join(str(error).split())[:200]
        if not pretrained:
            raise SynmorphError(f"The backbone {backbone} cannot be built: {cause}") from error
        raise SynmorphError(
            f"The pretrained weights of {backbone} cannot be had ({cause}). Name a file of them with "
            "--set weights=FILE, choose another backbone, or train from scratch with --set pretrained=false."
        ) from error


def _pinned(backbone: str) -> str | None:
    """Return the store's verified file of this backbone's weights, if the store has a record of one."""
    records = store.records().values()
    return next((str(store.path(one.name)) for one in records if one.filename == f"{backbone}.safetensors"), None)

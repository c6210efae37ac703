"""A small StyleGAN2 in the layout of NVIDIA's pickles."""

import pickle
from collections import OrderedDict

import numpy as np
import torch
from torch.nn import functional as F

from synmorph.generators import mobilestylegan
from synmorph.generators.stylegan2 import StyleGAN2
from tests.publishers.seeded import normal


def generator_state(channels, style_spread=1.0):
    """`channels` runs from 4 px upwards."""
    state = {"mapping.w_avg": torch.zeros(512)}
    taps = torch.tensor([1.0, 3, 3, 1]) / 8

    def add(name, *shape, scale=1.0, mean=0.0):
        state[name] = mean + normal(name, *shape, scale=scale)

    for index in range(8):
        add(f"mapping.fc{index}.weight", 512, 512, scale=100)
        add(f"mapping.fc{index}.bias", 512, scale=10)
    add("synthesis.b4.const", channels[0], 4, 4)
    for level, width in enumerate(channels):
        block = f"synthesis.b{4 << level}"
        state[f"{block}.resample_filter"] = taps.outer(taps)
        layers = {"conv0": (width, channels[level - 1], 3), "conv1": (width, width, 3), "torgb": (3, width, 1)}
        for layer, (outputs, inputs, side) in list(layers.items())[level == 0 :]:
            name = f"{block}.{layer}"
            add(f"{name}.weight", outputs, inputs, side, side)
            add(f"{name}.bias", outputs, scale=0.1)
            add(f"{name}.affine.weight", inputs, 512, scale=style_spread)
            add(f"{name}.affine.bias", inputs, scale=0.1, mean=1)
            if layer != "torgb":
                add(f"{name}.noise_strength", scale=0.2 * style_spread)
                add(f"{name}.noise_const", 4 << level, 4 << level)
                state[f"{name}.resample_filter"] = taps.outer(taps)
    return state


def face_drawing_state():
    """256 px. The layers up to 64 px are fitted to the average face, so that a real detector finds one."""
    state = generator_state([32, 32, 16, 16, 8, 4, 4], style_spread=0.04)
    for name in state:
        if ".torgb." in name and "affine" not in name:
            state[name] *= 0.01
    teacher = mobilestylegan.load()
    z = normal("z", 256, 512)
    with torch.no_grad():
        face = F.avg_pool2d(teacher(teacher.mapping(z).mean(0, keepdim=True), teacher.noise([0])), 16)

    student = StyleGAN2(state | {"c_dim": 0, "img_resolution": 64})  # its convolutions share the state's memory
    for name, parameter in student.named_parameters():
        parameter.requires_grad_(not any(part in name for part in ("mapping", "affine", "noise")))
    optimiser = torch.optim.Adam(student.parameters(), lr=0.05, betas=(0.8, 0.95))
    noise = student.noise([0])
    for w in student.mapping(z[:200]):
        optimiser.zero_grad()
        F.mse_loss(student(w[None], noise), face).backward()
        optimiser.step()
        optimiser.param_groups[0]["lr"] *= 0.99
    return state


def write_stylegan2(file, state, conv_clamp=None):
    resolution = max(value.shape[0] for name, value in state.items() if name.endswith("noise_const"))
    settings = {"c_dim": 0, "img_resolution": resolution, "conv_clamp": conv_clamp, "act_gain": np.sqrt(2)}
    data = pickle.dumps({"G_ema": _Persistent(state, settings), "augment_pipe": None}, protocol=3)
    hook = b"torch_utils.persistence\n_reconstruct_persistent_obj\n"
    file.write_bytes(data.replace(f"{__name__}\n_Persistent\n".encode(), hook))


class _Persistent:
    """Pickles as one of NVIDIA's modules, with source that must not be run."""

    def __init__(self, state, settings):
        children = OrderedDict()
        for name, value in state.items():
            if "." in name:
                child, rest = name.split(".", 1)
                children.setdefault(child, {})[rest] = value
        self.state = settings | {
            "_parameters": OrderedDict((k, torch.nn.Parameter(v)) for k, v in state.items() if "." not in k),
            "_buffers": OrderedDict(),
            "_non_persistent_buffers_set": set(),
            "_modules": OrderedDict((name, _Persistent(child, settings)) for name, child in children.items()),
        }

    def __reduce__(self):
        return _Persistent, ({"type": "class", "version": 6, "module_src": "raise SystemExit", "state": self.state},)

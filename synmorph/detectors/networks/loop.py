"""Train one network. Its batches follow from the seed and the step, so a resumed run ends as an unbroken one does."""

import json
import math
from collections.abc import Sequence

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor

from synmorph.detectors.detector import (
    SEEN,
    Arrays,
    Diverged,
    Examples,
    History,
    dev_rates,
    embed_all,
    pack,
    selection_key,
)
from synmorph.detectors.networks.batches import Batch, training_batches
from synmorph.detectors.networks.network import CropNetwork, tensors_under
from synmorph.errors import SynmorphError
from synmorph.io.folder import Folder
from synmorph.runtime.devices import fast_dtype
from synmorph.runtime.seeds import derive_rng, derive_seed

CHECKPOINT = "checkpoint.safetensors"
WARM_UP = 0.05  # of the steps, before the rate falls along a cosine
MIN_DEV = 256  # a check reads this many dev trials, or as many as were trained on since the last one
SMALLEST_PIECE = 4  # of a batch: a triplet needs two images of one class and one of the other


class TrainingLoop:
    def __init__(self, detector: CropNetwork, train: Examples, dev: Examples, seed: int, scratch: Folder) -> None:
        self.detector, self.train, self.dev, self.seed, self.scratch = detector, train, dev, seed, scratch
        self.settings, self.device = detector.settings, detector.toolkit.device
        self.steps = detector.planned_images // self.settings.batch
        self.history: History = []
        self.best: Arrays = {}
        self.pieces = 1  # a batch that does not fit the GPU's memory is run in this many pieces
        self.dtype = training_dtype(self.device)
        self.scaler = torch.amp.GradScaler(enabled=self.dtype == torch.float16)
        torch.manual_seed(derive_seed(seed, "network"))
        resuming = scratch.exists(CHECKPOINT)
        detector.build(pretrained=self.settings.pretrained and not resuming)
        self.optimiser = self._optimiser()
        if resuming:
            self._restore(safetensors.numpy.load(scratch.read(CHECKPOINT)))

    def run(self) -> tuple[Arrays, History]:
        """Train, and return the state that did best on dev and the record of every check."""
        stretches = np.array_split(np.arange(self.steps), min(self.settings.checks, self.steps))
        for steps in stretches[len(self.history) :]:
            if self._checks_since_best() >= self.settings.patience:
                break
            torch.manual_seed(derive_seed(self.seed, "dropout", steps[0]))
            if not math.isfinite(loss := self.train_steps(steps.tolist()).item()):
                break
            self._check((int(steps[-1]) + 1) * self.settings.batch, loss, len(stretches[0]) * self.settings.batch)
        if not self.best:
            raise Diverged(f"Training diverged at the learning rate {self.settings.learning_rate[0]}. Lower it.")
        return self.best, self.history

    def train_steps(self, steps: Sequence[int]) -> Tensor:
        """Take these steps, and return their mean loss. It stays on the device, so no step waits for the last."""
        self.detector.network.train()
        batches = training_batches(self.train, self.settings, self.seed, steps, self.device)
        return torch.stack([self._step(step, batch) for step, batch in zip(steps, batches, strict=True)]).mean()

    def _step(self, step: int, batch: Batch) -> Tensor:
        rise, fall = min((step + 1) / (WARM_UP * self.steps), 1), (1 + math.cos(math.pi * step / self.steps)) / 2
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate[0] * rise * fall
        crops, classes = (torch.from_numpy(array).to(self.device, non_blocking=True) for array in batch)
        loss = self._gradients(crops, classes)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return loss

    def _gradients(self, crops: Tensor, classes: Tensor) -> Tensor:
        """Add up the batch's gradients, in twice as many pieces whenever memory runs out, and return its loss."""
        while True:
            try:  # a piece takes every n-th image, so that it holds both classes
                parts = [slice(first, None, self.pieces) for first in range(self.pieces)]
                return torch.stack([self._backward(crops[part], classes[part]) for part in parts]).sum()
            except torch.OutOfMemoryError as error:
                if len(crops) // (2 * self.pieces) < SMALLEST_PIECE:
                    raise SynmorphError(
                        f"A batch of {len(crops) // self.pieces} images does not fit the GPU's memory. "
                        "Choose a smaller size or backbone."
                    ) from error
                self.pieces *= 2
                self.optimiser.zero_grad()

    def _backward(self, crops: Tensor, classes: Tensor) -> Tensor:
        with self._autocast():
            outputs = self.detector.network(crops)
        loss = self.detector.loss(outputs, classes) * (len(crops) / self.settings.batch)
        self.scaler.scale(loss).backward()
        return loss.detach()

    def _optimiser(self) -> torch.optim.Optimizer:
        parameters, decay = self.detector.network.parameters(), self.settings.weight_decay
        match self.settings.optimiser[0]:
            case "adam":
                return torch.optim.Adam(parameters, weight_decay=decay, fused=True)
            case "sgd":
                return torch.optim.SGD(parameters, momentum=0.9, weight_decay=decay, fused=True)
        return torch.optim.RMSprop(parameters, alpha=0.9, weight_decay=decay)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(torch.device(self.device).type, self.dtype, enabled=self.dtype != torch.float32)

    def _check(self, images: int, loss: float, stretch: int) -> None:
        rows = self.dev.sample(derive_rng(self.seed, "dev"), max(stretch, MIN_DEV))
        with self._autocast():
            self.detector.arrays = self.detector.reference_arrays(self.train, self.seed)
            scores = self.detector.decide(embed_all(self.detector, self.dev.inputs, rows))
        self.history.append({"images": images, "loss": loss} | dev_rates(scores, self.dev.is_morph[rows]))
        state = self.detector.state()
        if self._checks_since_best() == 0 and np.isfinite(scores).all():
            self.best = state | self.detector.reference_arrays(self.train, self.seed)  # in the precision of scoring
        self._save(state)
        self.scratch.write(SEEN, str(images).encode())

    def _checks_since_best(self) -> int:
        ranks = [selection_key(check) for check in self.history]
        return len(ranks) - 1 - ranks.index(max(ranks)) if ranks else 0

    def _save(self, state: Arrays) -> None:
        arrays = state | {f"best.{key}": array for key, array in self.best.items()}
        for place, moments in self.optimiser.state_dict()["state"].items():
            arrays |= {f"optimiser.{place}.{key}": value.cpu().numpy().copy() for key, value in moments.items()}
        arrays["history"] = np.frombuffer(json.dumps(self.history).encode(), np.uint8)
        self.scratch.write(CHECKPOINT, pack(arrays))

    def _restore(self, arrays: Arrays) -> None:
        self.detector.network.load_state_dict(tensors_under("network.", arrays))
        self.best = {key: value.numpy() for key, value in tensors_under("best.", arrays).items()}
        self.history = json.loads(arrays["history"].tobytes())
        state = {}
        for place, parameter in enumerate(self.detector.network.parameters()):
            # A fused optimiser walks memory in order, so each moment must be laid out as its parameter is.
            if moments := tensors_under(f"optimiser.{place}.", arrays):
                state[place] = {k: torch.empty_like(parameter).copy_(v) if v.ndim else v for k, v in moments.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})


def training_dtype(device: str) -> torch.dtype:
    """Return the type that a network's layers are trained in. Its weights and its loss stay in float32."""
    if device == "cpu":
        return fast_dtype(device)
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16

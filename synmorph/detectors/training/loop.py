"""Train one network. Its batches follow from the seed and the step, so a resumed run ends as an unbroken one does."""

import json
import math

import numpy as np
import safetensors.numpy
import torch

from synmorph.detectors.detector import SEEN, Arrays, Diverged, Examples, History, dev_rates, embed_all, selection_key
from synmorph.detectors.methods.network import NetworkDetector, tensors_under
from synmorph.detectors.model import pack
from synmorph.io.folder import Folder
from synmorph.runtime.devices import fast_dtype
from synmorph.runtime.seeds import derive_rng, derive_seed

CHECKPOINT = "checkpoint.safetensors"
WARM_UP = 0.05  # of the steps, before the rate falls along a cosine
MIN_DEV = 256  # a check reads this many dev trials, or as many as were trained on since the last one


class TrainingLoop:
    def __init__(self, detector: NetworkDetector, train: Examples, dev: Examples, seed: int, scratch: Folder) -> None:
        self.detector, self.train, self.dev, self.seed, self.scratch = detector, train, dev, seed, scratch
        self.settings, self.device = detector.settings, detector.toolkit.device
        self.steps = detector.planned_images // self.settings.batch
        self.history: History = []
        self.best: Arrays = {}
        torch.manual_seed(derive_seed(seed, "network"))
        resuming = scratch.exists(CHECKPOINT)
        detector.build(pretrained=self.settings.pretrained and not resuming)
        self.optimiser = self._optimiser()
        if resuming:
            self._restore(safetensors.numpy.load(scratch.read(CHECKPOINT)))

    def run(self) -> tuple[Arrays, History]:
        """The state that did best on dev, and every check."""
        stretches = np.array_split(np.arange(self.steps), min(self.settings.checks, self.steps))
        for steps in stretches[len(self.history) :]:
            if self._checks_since_best() >= self.settings.patience:
                break
            torch.manual_seed(derive_seed(self.seed, "dropout", steps[0]))
            self.detector.network.train()
            loss = torch.stack([self.step(step) for step in steps.tolist()]).mean().item()
            if not math.isfinite(loss):
                break
            self._check((int(steps[-1]) + 1) * self.settings.batch, loss, len(stretches[0]) * self.settings.batch)
        if not self.best:
            raise Diverged(f"Training diverged at the learning rate {self.settings.learning_rate[0]}. Lower it.")
        return self.best, self.history

    def _optimiser(self) -> torch.optim.Optimizer:
        parameters, decay = self.detector.network.parameters(), self.settings.weight_decay
        match self.settings.optimiser[0]:
            case "adam":
                return torch.optim.Adam(parameters, weight_decay=decay, fused=True)
            case "sgd":
                return torch.optim.SGD(parameters, momentum=0.9, weight_decay=decay, fused=True)
        return torch.optim.RMSprop(parameters, alpha=0.9, weight_decay=decay)

    def _autocast(self) -> torch.autocast:
        dtype = fast_dtype(self.device)
        return torch.autocast(torch.device(self.device).type, dtype, enabled=dtype != torch.float32)

    def step(self, step: int) -> torch.Tensor:
        rng = derive_rng(self.seed, "batch", step)
        rows = self.train.draw(rng, self.settings.batch)
        crops = np.stack([self.settings.augmentation.apply(crop, rng) for crop in self.train.inputs[rows]])
        rise, fall = min((step + 1) / (WARM_UP * self.steps), 1), (1 + math.cos(math.pi * step / self.steps)) / 2
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate[0] * rise * fall
        with self._autocast():
            outputs = self.detector.network(torch.from_numpy(crops).to(self.device))
        loss = self.detector.loss(outputs, torch.from_numpy(self.train.classes[rows]).to(self.device))
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.detach()

    def _check(self, images: int, loss: float, stretch: int) -> None:
        rows = self.dev.sample(derive_rng(self.seed, "dev"), max(stretch, MIN_DEV))
        with self._autocast():
            self.detector.arrays = self.detector.settle(self.train, self.seed)
            scores = self.detector.decide(embed_all(self.detector, self.dev.inputs, rows))
        self.history.append({"images": images, "loss": loss} | dev_rates(scores, self.dev.is_morph[rows]))
        state = self.detector.state()
        if self._checks_since_best() == 0 and np.isfinite(scores).all():
            self.best = state | self.detector.settle(self.train, self.seed)  # again, in the precision of scoring
        self._save(state)
        self.scratch.write(SEEN, str(images).encode())

    def _checks_since_best(self) -> int:
        selection_keys = [selection_key(check) for check in self.history]
        return len(selection_keys) - 1 - selection_keys.index(max(selection_keys)) if selection_keys else 0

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

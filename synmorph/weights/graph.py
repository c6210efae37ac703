"""A torch network whose architecture comes from a file: a list of steps over named values."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from torch import Tensor, nn


class Step(NamedTuple):
    function: Callable[..., Tensor]
    inputs: Sequence[str]
    output: str


class Graph(nn.Module):
    """It has one input and one output. `steps` come in the order in which they can run."""

    def __init__(self, steps: Sequence[Step], weights: Mapping[str, Tensor], source: str, result: str) -> None:
        super().__init__()
        self.steps, self.source, self.result = steps, source, result
        self.names = list(weights)
        self.weights = nn.ParameterList(nn.Parameter(value, requires_grad=False) for value in weights.values())
        self.last_use = {name: index for index, step in enumerate(steps) for name in step.inputs}

    def forward(self, x: Tensor) -> Tensor:
        values = dict(zip(self.names, self.weights, strict=True)) | {self.source: x}
        for index, (function, inputs, output) in enumerate(self.steps):
            values[output] = function(*(values[name] for name in inputs))
            for name in {*inputs} - {self.result}:
                if self.last_use[name] == index:
                    del values[name]
        return values[self.result]

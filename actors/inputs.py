"""Moved to `synmorph.detectors.training.input_store`."""

from synmorph.detectors.training import input_store
from synmorph.runtime.executor import Executor


class InputStore(input_store.InputStore):
    @property
    def pool(self) -> Executor:
        return self.executor

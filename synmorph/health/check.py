"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str

    @classmethod
    def that(cls, holds: object, name: str, detail: str, otherwise: Status = "failed") -> "Check":
        return cls(name, "ok" if holds else otherwise, detail)

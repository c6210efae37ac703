"""Settings as people write them, in YAML files and as KEY=VALUE, checked by a pydantic model."""

import difflib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from synmorph.errors import SynmorphError
from synmorph.io.text import read_text

MAX_VALUES = 200_000

T = TypeVar("T")
Names = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
"""A list, or one string with commas."""
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


S = TypeVar("S", bound=Section)


class _Loader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win in silence, and reads 010 as eight."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        first: dict[str, yaml.Node] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and first.setdefault(key.value, key) is not key:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        """Aliases of aliases can make a few lines stand for billions of values."""
        pending = [node]
        for _ in range(MAX_VALUES):
            if not pending:
                return super().construct_document(node)
            if isinstance(next_node := pending.pop(), yaml.CollectionNode):
                pending += [part[1] if isinstance(part, tuple) else part for part in next_node.value]
        raise ValueError(f"it holds more than {MAX_VALUES:,} values")

    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if node.value.lstrip("+-").isdigit() else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)


def read_yaml(path: str | Path) -> dict[str, Any]:
    document = _parse(read_text(path, megabytes=1), str(path))
    if not isinstance(document, dict | None):
        raise SynmorphError(f"{path} must hold settings as `key: value` lines.")
    return document or {}


def parse_assignment(assignment: str) -> tuple[str, Any]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise SynmorphError(f"A setting is written KEY=VALUE, not {assignment!r}.")
    return key.strip(), _parse(value, f"The value of {key}")


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. A key may be dotted, as in `identities.count`."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            head, dot, rest = str(key).partition(".")
            value = {rest: value} if dot else value
            if isinstance(value, Mapping):
                value = merge(merged[head] if isinstance(merged.get(head), dict) else {}, value)
            merged[head] = value
    return merged


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Dotted keys and their values."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def validate(model: type[S], settings: Mapping[str, Any]) -> S:
    try:
        return model.model_validate(settings)
    except ValidationError as error:
        known = _property_names(model.model_json_schema())
        problems = "; ".join(_explain(problem, known) for problem in error.errors())
        raise SynmorphError(f"Bad settings: {problems}.") from None


def _property_names(schema: Mapping[str, Any]) -> list[str]:
    return [name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())]


def _explain(problem: Any, known: list[str]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
        return f"there is no setting {key}" + (f" (did you mean {near[0]}?)" if near else "")
    if problem["type"] == "missing":
        return f"{key} is required"
    if problem["type"] == "value_error":
        return f"{key}: {str(problem['ctx']['error']).rstrip('.')}".removeprefix(": ")
    return f"{key} is {problem['input']!r}: {problem['msg'][0].lower()}{problem['msg'][1:]}"


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SynmorphError(f"{source}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise SynmorphError(f"{source} is not valid YAML: {error}") from None

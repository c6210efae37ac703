"""A class that a user names as `package.module:Class`, with the source files that let another machine import it."""

import ast
import functools
import hashlib
import importlib
import pkgutil
import re
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from synmorph.errors import SynmorphError

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"
_INSTALLED = ("site-packages", "dist-packages")


def is_class_name(name: str) -> bool:
    """Say whether `name` has the form `package.module:Class`."""
    return bool(re.fullmatch(f"{_DOTTED}:{_DOTTED}", name))


@dataclass(frozen=True)
class UserCode:
    name: str
    sha256: str
    """Of the source, so that what was computed with an earlier version is not used again."""
    root: str = ""
    """The folder from which the module was imported. It is empty for an installed package, which nodes must have."""
    files: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)
    """The `.py` files under `root` that the module needs, by their relative paths."""

    @classmethod
    def find(cls, name: str) -> Self:
        """Import the class, from the working folder if it is not on Python's path, and collect its source."""
        _add_to_path(Path.cwd())
        _resolve(name)
        parts = name.partition(":")[0].split(".")
        if not (found := getattr(sys.modules[".".join(parts)], "__file__", None)) or parts == ["__main__"]:
            return cls(name, "")
        file = Path(found).absolute()
        root = file.parents[len(parts) - (file.stem != "__init__")]
        if root.name in _INSTALLED or parts[0] == "synmorph":
            return cls(name, hashlib.sha256(file.read_bytes()).hexdigest())
        files = _sources(root, parts[0])
        return cls(name, hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest(), str(root), files)

    def resolve(self) -> type:
        """Return the class. A machine that does not have these source files imports a temporary copy of them."""
        if self.files and self.name.partition(":")[0] not in sys.modules:
            root = Path(self.root)
            if not all(
                (root / name).is_file() and (root / name).read_bytes() == self.files[name] for name in self.files
            ):
                root = Path(_copies().name, self.sha256)
                for name, source in self.files.items():
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                    (root / name).write_bytes(source)
            sys.path.insert(0, str(root))
            importlib.invalidate_caches()
        return _resolve(self.name)


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turn an exception from a user's code into a message that says what failed, and on which line."""
    try:
        yield
    except SynmorphError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = ("<frozen", str(Path(__file__).parents[1]), str(Path(traceback.__file__).parent))
        own = [one for one in frames if not one.filename.startswith(ours) and not _is_installed(one.filename)]
        where = f", at {own[-1].filename} line {own[-1].lineno}" if own else ""
        raise SynmorphError(f"{what} ({type(error).__name__}: {str(error)[:500]}{where}).") from error


def _is_installed(file: str) -> bool:
    return any(part in _INSTALLED for part in Path(file).parts)


def _resolve(name: str) -> type:
    with blaming(f"The detector {name} cannot be imported from the working folder or from Python's path"):
        found = pkgutil.resolve_name(name)
    if not isinstance(found, type):
        raise SynmorphError(f"{name} is not a class.")
    return found


def _add_to_path(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # last, so that no file there hides a library
    importlib.invalidate_caches()


def _sources(root: Path, top_level: str) -> dict[str, bytes]:
    """Read a module or package under `root`, and whatever else under `root` its import statements name."""
    files, seen, pending = dict[str, bytes](), {"synmorph", *sys.stdlib_module_names}, {top_level}
    while pending:
        seen.add(name := pending.pop())
        is_package = name == top_level or (root / name / "__init__.py").is_file()
        for file in [*root.glob(f"{name}.py"), *((root / name).rglob("*.py") if is_package else ())]:
            if file.is_file() and not _is_installed(str(file.relative_to(root))):
                files[file.relative_to(root).as_posix()] = source = file.read_bytes()
                pending |= set(_imported_names(source)) - seen
    return files


def _imported_names(source: bytes) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # a package may hold files that are never imported
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


@functools.cache
def _copies() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="synmorph-code-")

"""The CUDA benchmark, on the CPU, in a Python that can import only torch, timm, NumPy and what those require."""

import csv
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import slow

WITHOUT = """
import runpy, sys
sys.modules.update(dict.fromkeys(sys.argv.pop(1).split(",")))
runpy.run_module("benchmarks.cuda", run_name="__main__")
"""


def with_requirements(names):
    found, pending = set(), list(names)
    while pending:
        if (name := canonicalize_name(pending.pop())) not in found:
            found.add(name)
            required = [Requirement(line) for one in metadata.distributions(name=name) for line in one.requires or ()]
            pending += [one.name for one in required if not one.marker or one.marker.evaluate({"extra": ""})]
    return found


def run_bare(*options):
    kept = with_requirements(["torch", "timm", "numpy"]) | {"synmorph"}
    hidden = [
        module
        for module, owners in metadata.packages_distributions().items()
        if not kept & set(map(canonicalize_name, owners))
        and module not in {"benchmarks", "tests", *sys.stdlib_module_names}
    ]
    hidden.append("dlib")  # its wheel does not name it
    assert {"cv2", "pydantic", "pyarrow", "ray", "faiss"} <= set(hidden)
    command = [sys.executable, "-c", WITHOUT, ",".join(hidden), "--device=cpu", "--batch=1", "--turns=1", "--small"]
    printed = subprocess.run([*command, *options], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    return {row["row"]: row for row in csv.DictReader(printed.stdout.splitlines())}


@slow
def test_it_runs_on_a_bare_machine_and_both_sides_agree():
    rows = run_bare("--rows", "stylegan2", "sface", "training")  # the others take a minute on a CPU
    assert len(rows) == 3 and all(float(row["ours_ms"]) > 0 for row in rows.values())
    assert "differ by 0.0" in rows["stylegan2"]["item"]

"""Writes the files of a new project."""

from __future__ import annotations

import os
from pathlib import Path

from dslc.errors import DslcError
from dslc.project.atomic import replace_files

_COMMON = ("pyproject.toml", "Makefile", ".gitattributes")
_FILES = {
    "": ("rules/targets.toml", "rules/calc.ops", "rules/simplify.rules", "example.ssa"),
    "xdsl": ("rules/targets.toml", "rules/simplify.rules", "example.mlir"),
    "torch": ("rules/targets.toml", "rules/aten.ops", "rules/simplify.rules"),
    "onnx": ("rules/targets.toml", "rules/simplify.rules"),
}


def start_project(folder: Path, host: str | None = None) -> list[Path]:
    """Write all of the files or, if any is there already, none."""
    names = (*_COMMON, *_FILES[host or ""], "test_rules.py")
    paths = [folder / name for name in names]
    if taken := [str(path) for path in paths if os.path.lexists(path)]:
        raise DslcError(
            f"nothing was written, since that would overwrite {', '.join(taken)}; "
            "choose a new folder"
        )
    starter = Path(__file__).with_name("starter")

    def model_of(path: Path) -> Path:
        own = "" if path.name in _COMMON else host or ""
        return starter / own / f"{path.name.lstrip('.')}.in"

    replace_files({path: model_of(path).read_bytes() for path in paths})
    return paths

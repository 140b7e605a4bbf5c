"""Writes the files of a new project."""

from __future__ import annotations

import os
from pathlib import Path

from dslc.errors import DslcError
from dslc.project.atomic import replace_files

_FILES = (
    "pyproject.toml", "Makefile", ".gitattributes", "rules/targets.toml", "rules/calc.ops",
    "rules/simplify.rules", "example.ssa", "test_rules.py",
)  # fmt: skip


def start_project(folder: Path) -> list[Path]:
    """Write all of the files or, if any is there already, none."""
    paths = [folder / name for name in _FILES]
    if taken := [str(path) for path in paths if os.path.lexists(path)]:
        raise DslcError(
            f"nothing was written, since that would overwrite {', '.join(taken)}; "
            "choose a new folder"
        )
    starter = Path(__file__).with_name("starter")
    replace_files(
        {p: (starter / f"{p.name.lstrip('.')}.in").read_bytes() for p in paths}
    )
    return paths

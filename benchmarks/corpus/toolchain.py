"""Runs the installed Go.

Go has no wildcard for SSA dumps, so a first compilation lists a package's functions
and the next ones ask for each by name.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.corpus.shapes import Declarations

VERSION = "go1.26.3"
GO_ENV = {"GOOS": "linux", "CGO_ENABLED": "0", "GOARM64": "v8.0", "GOPPC64": "power9"}
INPUT, OUTPUT = "pre-opt_deadcode", "lowered_deadcode"
# Every optional pass between INPUT and OUTPUT, other than cse and deadcode.
NOT_RULES = (
    "phiopt", "nilcheckelim", "prove", "early_fuse", "branchelim", "dead_auto_elim",
    "sccp", "late_fuse", "dse", "memcombine", "addressing_modes", "pair",
    "elim_unread_autos",
)  # fmt: skip


class GoError(Exception):
    """The `go` command is missing, or failed."""


def go(arch: str, *args: str, **env: str) -> str:
    env = {**os.environ, **GO_ENV, "GOARCH": arch, **env}
    try:
        done = subprocess.run(["go", *args], env=env, capture_output=True, text=True)
    except FileNotFoundError:
        raise GoError(f"`go` is not on PATH; install {VERSION}") from None
    if done.returncode:
        raise GoError(f"go {args[0]} failed:\n{done.stderr or done.stdout}".rstrip())
    return done.stdout


def setting(name: str) -> str:
    return go("amd64", "env", name).strip()


def load(arch: str, targets: list[str]) -> tuple[list[Path], list[str]]:
    """Return the last target's files, and the lines of an import configuration."""
    fields = "-json=ImportPath,ImportMap,Export,Dir,GoFiles"
    tags = "-tags=purego,math_big_pure_go"
    listing = go(arch, "list", "-export", "-deps", fields, tags, *targets)
    packages = json.loads("[" + listing.replace("\n}\n{", "},{") + "]")
    config = [f"packagefile {p['ImportPath']}={p.get('Export', '-')}" for p in packages]
    last = packages[-1]
    config += [f"importmap {a}={b}" for a, b in last.get("ImportMap", {}).items()]
    return [Path(last["Dir"], name) for name in last["GoFiles"]], config


def package_name(target: str) -> str:
    return f"file/{Path(target).stem}" if target.endswith(".go") else target


def compiler(arch: str, target: str, work: Path) -> tuple[list[str], list[Path]]:
    """Return the `go` arguments that compile target (without files), and its files."""
    files, config = load(arch, [target])
    (work / "importcfg").write_text("\n".join(config))
    paths = [f"-importcfg={work / 'importcfg'}", f"-o={work / 'out.a'}"]
    return ["tool", "compile", f"-p={package_name(target)}", *paths], files


def dumps(arch: str, target: str) -> Iterator[tuple[str, Declarations, list[str]]]:
    """Yield each function's dumps: input, lowered, and lowered by rules only."""
    with tempfile.TemporaryDirectory() as tmp:
        work = Path(tmp)
        command, files = compiler(arch, target, work)
        declarations = Declarations(
            "\n".join(path.read_text("utf-8") for path in files)
        )

        def run(*flags: str) -> str:
            lines = [f"-d=ssa/{flag}" for flag in flags] + [str(f) for f in files]
            (work / "flags").write_text("\n".join(lines), "utf-8")
            return go(arch, *command, f"@{work / 'flags'}", GOSSADIR=tmp)

        # Plain functions and methods: no closures, generics or generated wrappers.
        pattern = r"^[^<].*\t((?:\w+\.|\(\*\w+\)\.)?(?!func\d|init$|_$)[^\W\d]\w*)$"
        names = sorted(set(re.findall(pattern, run("number_lines/time"), re.MULTILINE)))
        run(*(f"{p}/dump={n}" for n in names for p in (INPUT, OUTPUT)))
        run(*(f"{p}/off" for p in NOT_RULES), *(f"{OUTPUT}/dump={n}" for n in names))
        stages = (f"01__{INPUT}", f"02__{OUTPUT}", f"01__{OUTPUT}")
        for name in names:
            paths = (work / f"{name}_{stage}.dump" for stage in stages)
            yield name, declarations, [path.read_text("utf-8") for path in paths]

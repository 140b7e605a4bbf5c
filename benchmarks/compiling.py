"""Times `dslc gen` and `dslc verify` beside one run of Go's built rule generator."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

import click

from benchmarks.timing import (
    DSLC,
    ROOT,
    TARGETS,
    Trial,
    clock_time,
    command_time,
    interleave,
    print_table,
    ratio,
    verdict,
)
from dslc.project.project import Project

PROOF_BUDGET = 3 * 0.040  # seconds a rule
Timer = Callable[..., float]


def go_generator(folder: Path) -> Callable[[Timer], float]:
    """It writes beside its sources, and reads each architecture's back end, so copy those."""
    if not shutil.which("go"):
        raise click.ClickException("this benchmark needs Go 1.26.3 on PATH")
    root = subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    compiler = Path(root, "src/cmd/compile/internal")
    sources = shutil.copytree(compiler / "ssa/_gen", folder / "ssa/_gen")
    for back_end in compiler.glob("*/*ssa.go"):
        (folder / back_end.parent.name).mkdir(exist_ok=True)
        shutil.copy(back_end, folder / back_end.parent.name)
    subprocess.run(
        ["go", "build", "-o", folder / "rulegen", "."], cwd=sources, check=True
    )
    return lambda timer: timer(folder / "rulegen", cwd=sources)


def _keep_machine_targets(path: Path) -> None:
    """Drop the tables of any target that Go's generator has no counterpart of."""
    tables = re.split(r"(?m)^(?=\[\w)", path.read_text("utf-8"))
    kept = [t for t in tables if re.match(rf"\[({'|'.join(TARGETS)})[.\]]", t)]
    path.write_text("".join(kept), "utf-8")


class Copy:
    """The bundled rules as a project of their own, with its own cache."""

    def __init__(self, root: Path) -> None:
        self.root = root
        shutil.copytree(ROOT / "rules", root / "rules")
        (root / "pyproject.toml").write_text("[tool.dslc]\n")
        _keep_machine_targets(root / "rules" / "targets.toml")
        self._env = os.environ | {"XDG_CACHE_HOME": str(root / "cache")}
        self._path = Project.find(root).targets["ARM64"].passes["lower"][0]
        self._text = self._path.read_text("utf-8")
        self._numbers = count(1000)

    def run(self, *args: str, timer: Timer = command_time, **options: object) -> float:
        return timer(DSLC, *args, cwd=self.root, env=self._env, **options)

    def from_nothing(self, timer: Timer = command_time) -> float:
        for name in ("generated", "cache"):
            shutil.rmtree(self.root / name, ignore_errors=True)
        return self.run("gen", timer=timer)

    def after_edit(self, command: str) -> float:
        """The edit is to the largest pass, and has a constant that no run has seen."""
        rule = f"(SUB (RBIT x) (RBIT x)) && x.ID == {next(self._numbers)} => (MOVDconst [0])"
        self._path.write_text(f"{rule}\n{self._text}", "utf-8")
        return self.run(command)


@click.command(help=__doc__)
@click.option("--rounds", default=5)
@click.option("--proofs/--no-proofs", default=True, help="Proving takes minutes.")
def main(rounds: int, proofs: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generating, proving = Copy(folder / "gen"), Copy(folder / "verify")
        go = go_generator(folder / "go")
        trials: dict[str, Trial] = {
            "Go's generator": partial(go, command_time),
            "gen, from nothing": generating.from_nothing,
            "gen, after an edit": partial(generating.after_edit, "gen"),
        }
        rows = []
        if proofs:
            with (folder / "verdicts").open("w+") as verdicts:
                seconds = proving.run("verify", "--json", stdout=verdicts)
                verdicts.seek(0)
                each = seconds / len(list(map(json.loads, verdicts)))
            met = f"{PROOF_BUDGET * 1000:.0f} ms: {verdict(each <= PROOF_BUDGET)}"
            rows.append(
                [
                    "verify, no cache",
                    f"{seconds:.0f}",
                    f"{each * 1000:.0f} ms a rule",
                    met,
                ]
            )
            trials["verify, after an edit"] = partial(proving.after_edit, "verify")
        times = interleave(trials, rounds)
        both = {"Go": go, "dslc": generating.from_nothing}
        clock = interleave(
            {n: partial(run, clock_time) for n, run in both.items()}, rounds
        )
    for work, spent in reversed(times.items()):
        share = ratio(spent, times["Go's generator"])
        goal = 0.4 if work == "gen, after an edit" else 1
        met = "" if "Go" in work else f"{goal}x: {verdict(share <= goal)}"
        rows.insert(0, [work, f"{median(spent):.2f}", f"{share:.2f}x", met])
    print_table("Compiling and proving", ["Work", "CPU s", "Ratio", "Goal"], rows)
    share = ratio(clock["dslc"], clock["Go"])
    seconds_taken = [f"{median(clock[name]):.2f}" for name in ("dslc", "Go")]
    print_table(
        "`gen` from nothing, by the clock, on two cores",
        ["Seconds", "Go's generator", "Ratio", "Goal"],
        [[*seconds_taken, f"{share:.2f}x", f"1x: {verdict(share <= 1)}"]],
    )


if __name__ == "__main__":
    main()

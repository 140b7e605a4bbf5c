"""Runs every benchmark, each in a process of its own."""

import subprocess
import sys

NAMES = (
    "rewriting", "pipelines", "compiling", "startup", "editor", "stages", "scaling",
    "rule_scaling", "hosts", "cost",
)  # fmt: skip

failed = [
    name
    for name in NAMES
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode
]
sys.exit(f"could not run: {', '.join(failed)}" if failed else 0)

"""Runs each page's examples in order, in an empty folder.

A block marked `file=PATH` or `append=PATH` is written there. In a `console` block, each
command must print what follows it, where `...` stands for anything. `python` blocks must run.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, goroot

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*) ?(?:(file|append)=(\S+))?\n(.*?)^```$", re.M | re.S)
RUNNABLE = [
    p for p in PAGES if re.search(r"^```(console|python)$", p.read_text("utf-8"), re.M)
]
# Under `make test`, a page's own `make` must not take itself for a part of that one.
ENV = {k: v for k, v in os.environ.items() if not k.startswith("MAKE")} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def run_console(text, folder):
    for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
        command, _, expected = step.partition("\n")
        if command.startswith("cd "):
            folder /= command.removeprefix("cd ")
            continue
        printed = subprocess.run(
            command, shell=True, cwd=folder, env=ENV, encoding="utf-8",
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        ).stdout  # fmt: skip
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(
            expected, printed, flags
        ), f"$ {command}\n{printed}"
    return folder


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_examples(page, tmp_path):
    if "$ dslc verify --go" in page.read_text("utf-8"):
        goroot()
    folder = tmp_path
    for language, action, name, text in BLOCK.findall(page.read_text("utf-8")):
        if action:
            with (folder / name).open(
                "w" if action == "file" else "a", encoding="utf-8"
            ) as file:
                file.write(text)
        elif language == "console":
            folder = run_console(text, folder)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=folder, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ]


def test_the_readme_shows_real_generated_code():
    blocks = BLOCK.findall((ROOT / "README.md").read_text("utf-8"))
    (shown,) = (text for language, _, _, text in blocks if language == "py")
    assert shown in (ROOT / "generated/ARM64/lower.py").read_text("utf-8")

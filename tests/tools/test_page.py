"""`dslc opt --trace` and `--html`."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from tests.support import need
from tests.tools.toy import function, times

SUBTRACT = function("Num <int64> [8]", "Sub <int64> v2 v3", "Mul <int64> v4 v4")
MARKUP = "</title></script><img/src=x/onerror=document.title=1><b>&amp;"
PROBE = """<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
const paper = () => getComputedStyle(document.body).backgroundColor;
addEventListener("hashchange", () => {
  const seen = {
    name: texts("#name"), title: document.title, markup: texts("img, b"), columns: texts("section h2"),
    definitions: texts("main .definition"), uses: texts("main .use"), made: texts("article:not([hidden]) h3"),
    new: texts("main .new"), changed: texts("main .changed"), removed: texts("main .removed"), papers: [paper()],
  };
  document.getElementById("theme").click();
  seen.papers.push(paper());
  document.body.dataset.seen = JSON.stringify(seen);
});
document.querySelector('[data-name="v4"]').click();
</script>"""


def test_trace_shows_each_firing_and_leaves_the_output_alone(toy):
    toy.write("f.ssa", SUBTRACT)
    traced = toy.run("opt --target toy --trace f.ssa")
    assert traced.stdout == toy.run("opt --target toy f.ssa").stdout
    assert traced.stderr == """\
late  rules/late.rules:1  (Sub x (Num [c])) => (Add x (Num [-c]))
  - v4 = Sub <int64> v2 v3
  + v7 = Num <int64> [-8]
  + v4 = Add <int64> v2 v7
"""


def test_trace_places_bundled_rules_and_a_file_of_ones_own(toy):
    toy.write("f.ssa", times(8).replace("Num", "Const64").replace("Mul", "Sub64"))
    toy.write("my.rules", "\n(Sub64 x y) => (Mul64 x y)\n")
    lines = toy.run(
        "opt --target generic --rules my.rules --passes my,generic --trace f.ssa"
    ).stderr.splitlines()
    assert lines[0] == "my  my.rules:2  (Sub64 x y) => (Mul64 x y)"
    file, line = re.match(r"\w+  (.*):(\d+)  \(Mul64", lines[3]).groups()
    assert "(Mul" in (toy.root / file).read_text("utf-8").split("\n")[int(line) - 1]


def test_a_failing_pass_still_gives_a_page(toy):
    toy.write("f.ssa", times(3))
    toy.write("my.rules", "(Mul x y) => (Mul y x)\n")
    assert (
        toy.run("opt --target toy --rules my.rules --html f.html f.ssa").exit_code == 1
    )
    page = (toy.root / "f.html").read_text("utf-8")
    assert "pass `my` loops on f" in page
    assert "my (failed)" in page
    assert len(page) < 50_000


def test_the_page_never_replaces_a_source(toy):
    path = toy.write("f.ssa", SUBTRACT)
    assert toy.run("opt --target toy --html f.ssa f.ssa").exit_code == 2
    assert path.read_text() == SUBTRACT


def browse(page, profile, *flags):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    need(browser, "needs chromium on PATH")
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    flags = [
        *flags,
        *(f"--{flag}" for flag in quiet.split()),
        f"--user-data-dir={profile}",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, "--headless", *flags, page.as_uri()]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", timeout=120
    ).stdout


@pytest.mark.parametrize("dark", [False, True])
def test_the_page_in_a_browser(toy, tmp_path, dark):
    toy.write("f.ssa", MARKUP + SUBTRACT[1:])
    assert toy.run("opt --target toy --html f.html f.ssa").exit_code == 0
    page = toy.write("probed.html", (toy.root / "f.html").read_text("utf-8") + PROBE)
    scheme = f"--blink-settings=preferredColorScheme={int(not dark)}"
    dom = browse(
        page, tmp_path / "profile", scheme, "--virtual-time-budget=2000", "--dump-dom"
    )
    papers = ["rgb(255, 255, 255)", "rgb(20, 23, 28)"]
    assert json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', dom)[1])) == {
        "name": [MARKUP],
        "title": f"{MARKUP} · toy",
        "markup": [],
        "columns": ["input", "fold", "cse", "late 1 fired", "deadcode"],
        "definitions": ["v4 = Sub <int64> v2 v3", "v4 = Add <int64> v2 v7"],
        "uses": ["v5 = Mul <int64> v4 v4"] * 2,
        "made": ["late rules/late.rules:1"],
        "new": ["v7 = Num <int64> [-8]"],
        "changed": ["v4 = Add <int64> v2 v7"],
        "removed": ["v3 = Num <int64> [8]"],
        "papers": papers[::-1] if dark else papers,
    }

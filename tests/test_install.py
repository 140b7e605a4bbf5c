"""dslc as users get it: installed in a clean environment, away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from tests.support import ROOT, need

need(
    os.environ.get("DSLC_TEST_EVERYTHING"),
    "installs packages; set DSLC_TEST_EVERYTHING=1",
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def built_wheel(folder):
    run("git", "clone", "--quiet", ROOT, folder / "source")
    run(
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--outdir",
        folder,
        folder / "source",
    )
    (wheel,) = folder.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {n.split("/")[0] for n in names if ".dist-info/" not in n} == {"dslc"}
    assert "dslc/py.typed" in names
    return wheel.as_uri()


@pytest.mark.parametrize(
    "source", [built_wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"]
)
def test_a_new_project_works(tmp_path, source):
    url, scripts = source(tmp_path), tmp_path / "env" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    install = [scripts / "pip", "install", "--quiet", "-c", ROOT / "requirements.lock"]
    run(*install, url)
    project = tmp_path / "with a space"
    run(scripts / "dslc", "init", project)
    there = {
        "cwd": project,
        "env": os.environ | {"PATH": f"{scripts}:{os.environ['PATH']}"},
    }
    for command, extra in (("verify", "verify"), ("lsp", "lsp")):
        done = subprocess.run(
            ["dslc", command, *["--no-cache"] * (extra == "verify")],
            capture_output=True,
            text=True,
            **there,
        )
        assert (done.returncode, f"[{extra}]" in done.stderr) == (2, True), done.stderr
    run(*install, "z3-solver")
    for command in ("gen", "gen --check", "check", "verify --no-cache"):
        run("dslc", *command.split(), **there)
    run("make", "test", **there)
    f = "f func(int64) (int64)\nb1:\nv1 = Arg <int64> [0]\nv2 = Neg64 <int64> v1\n"
    (project / "f.ssa").write_text(f"{f}v3 = MakeResult <int64> v2\nRet v3")
    assert "NEG" in run("dslc", "opt", "--target", "ARM64", "f.ssa", **there)
    (project / "my.rules").write_text("(NEG (NEG x)) => x")
    run("dslc", "verify", "--target", "ARM64", "my.rules", **there)

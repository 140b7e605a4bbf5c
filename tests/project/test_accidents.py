"""Whatever happens to a run, no source is lost, no file is half written, and the next recovers."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import ROOT, dslc, need

resource = pytest.importorskip("resource")

# Runs a command, and breaks the Nth call of an audited operation on a project's file.
SABOTAGE = """if 1:
    import errno, os, signal, sys
    from dslc.cli import main
    how, left = sys.argv.pop(1), [int(sys.argv.pop(1))]

    def hook(event, args):
        writes = event == "open" and args[2] & os.O_WRONLY
        if (writes or event == "os.rename" and how == "kill") and "a project" in str(args[0]):
            left[0] -= 1
            if left[0] == 0 and how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if left[0] == 0:
                raise OSError(getattr(errno, how), os.strerror(getattr(errno, how)))

    sys.addaudithook(hook)
    main()
"""


def sabotaged(how, nth, *args):
    command = [sys.executable, "-c", SABOTAGE, how, str(nth), *args]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def edited(project, snapshot):
    """What generated/ holds now, and what it should come to hold."""
    ops, rules = project / "rules/toy.ops", project / "rules/toy.rules"
    old_ops, old_rules = ops.read_text(), rules.read_text()
    edits = {
        ops: f"{old_ops}op (One) int64 = 1\n",
        rules: f"{old_rules}(Minus   (Minus x))   =>   x\n",
    }
    states = []
    for texts in (edits, {ops: old_ops, rules: old_rules}):
        for path, text in texts.items():
            path.write_text(text)
        dslc("gen")
        states.append(snapshot())
    for path, text in edits.items():
        path.write_text(text)
    return states[1], states[0]


@pytest.mark.parametrize("nth", [2, 4, 5])
def test_gen_killed_while_writing(edited, snapshot, nth):
    old, new = edited
    assert sabotaged("kill", nth, "gen").returncode == -signal.SIGKILL
    assert all(snapshot()[name] in (old[name], new[name]) for name in new)
    assert (dslc("gen").returncode, snapshot()) == (0, new)


@pytest.mark.parametrize("error", ["ENOSPC", "EACCES", "EROFS"])
def test_gen_when_a_later_write_is_refused(edited, snapshot, error):
    old, new = edited
    done = sabotaged(error, 3, "gen")
    assert (done.returncode, snapshot()) == (2, old)
    assert done.stderr.startswith("error: cannot write ")
    assert (dslc("gen").returncode, snapshot()) == (0, new)


def small_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def test_gen_when_the_disk_fills_within_a_file(edited, snapshot):
    old, new = edited
    done = dslc("gen", preexec_fn=small_disk, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert (done.returncode, snapshot()) == (2, old)
    assert (dslc("gen").returncode, snapshot()) == (0, new)


def without_root_powers():
    """Root may write anywhere, unless it gives up that capability."""
    if os.geteuid() == 0:
        import ctypes

        drop_from_bounding_set, override_permissions = 24, 1
        ctypes.CDLL(None).prctl(drop_from_bounding_set, override_permissions, 0, 0, 0)


@pytest.mark.parametrize(
    ("command", "folder"), [("gen", "generated/toy"), ("fmt", "rules")]
)
def test_a_read_only_folder(project, edited, snapshot, command, folder):
    source = (project / "rules/toy.rules").read_text()
    (project / folder).chmod(0o555)
    done = dslc(command, preexec_fn=without_root_powers)
    (project / folder).chmod(0o755)
    assert (done.returncode, "Permission denied" in done.stderr) == (2, True)
    assert (snapshot(), (project / "rules/toy.rules").read_text()) == (
        edited[0],
        source,
    )
    assert dslc(command).returncode == 0


@pytest.mark.parametrize(("how", "nth"), [("kill", 1), ("kill", 2), ("ENOSPC", 1)])
def test_fmt_interrupted(project, edited, how, nth):
    path = project / "rules/toy.rules"
    source = path.read_text()
    assert sabotaged(how, nth, "fmt", str(path)).returncode in (2, -signal.SIGKILL)
    assert path.read_text() == source
    assert dslc("fmt", path).returncode == 0
    assert path.read_text().split() == source.split() != path.read_text()
    assert {p.name for p in path.parent.iterdir()} == {
        "targets.toml",
        "toy.ops",
        "toy.rules",
    }


def test_several_at_once(edited, snapshot):
    with ThreadPoolExecutor() as pool:
        statuses = list(pool.map(lambda c: dslc(c).returncode, ["gen", "fmt"] * 3))
    assert (statuses, snapshot()) == ([0] * 6, edited[1])


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b.replace(b"Plus", b"Plug")]
)
def test_a_damaged_cache(project, snapshot, damage):
    rules = project / "rules/toy.rules"
    # Padded, so that it is cached too.
    rules.write_text(f"// {'padding ' * 300}\n{rules.read_text()}")
    dslc("gen")
    expected = snapshot()
    stores = [path for path in (project.parent / "cache").rglob("*") if path.is_file()]
    assert len(stores) == 1
    for path in stores:
        path.write_bytes(damage(path.read_bytes()))
    shutil.rmtree(project / "generated")
    assert (dslc("gen").returncode, snapshot()) == (0, expected)


def test_an_unusable_cache_folder(project):
    (project.parent / "cache").write_text("a file is in the way")
    assert dslc("gen").returncode == 0


def test_code_from_another_interface_says_to_regenerate(project):
    dslc("gen")
    package = project / "generated/toy/__init__.py"
    package.write_text(package.read_text().replace("define(", "define(-", 1))
    command = [sys.executable, "-c", "import generated.toy"]
    assert (
        "regenerate" in subprocess.run(command, capture_output=True, text=True).stderr
    )


def other_pythons():
    """`.ci/run` lists interpreters that have dslc installed."""
    return os.environ.get("DSLC_TEST_PYTHONS", "").split()


@pytest.mark.parametrize("python", [sys.executable, *(other_pythons() or [None])])
def test_the_same_bytes_anywhere(tmp_path, python):
    need(python, "needs other versions of Python, listed in DSLC_TEST_PYTHONS")
    root = tmp_path / "élse where"
    shutil.copytree(ROOT / "rules", root / "rules")
    (root / "pyproject.toml").write_text("[tool.dslc]\n")
    for path in root.rglob("*"):
        if path.suffix in (".ops", ".rules", ".toml"):
            path.write_bytes(
                b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
            )
    env = os.environ | {
        "PYTHONHASHSEED": str(len(python)),
        "XDG_CACHE_HOME": str(tmp_path),
    }
    env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [python, "-m", "dslc", "gen"],
        cwd=root,
        env=env,
        check=True,
        capture_output=True,
    )

    def files(folder):
        return {Path(*p.parts[-2:]): p.read_bytes() for p in folder.rglob("*.py")}

    ours, theirs = files(ROOT / "generated"), files(root / "generated")
    assert [name for name in ours | theirs if ours.get(name) != theirs.get(name)] == []

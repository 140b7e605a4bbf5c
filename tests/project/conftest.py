import pytest

OPS = """\
op (Num <int64> [n:int64]) int64 = n
op (Plus <int64> x:int64 y:int64) int64  commutative  = x + y
op (Times <int64> x:int64 y:int64) int64  commutative  = x * y
op (Minus <int64> x:int64) int64 = -x
"""
RULES = """\
(match (Plus x (Num [0])))         (result x)
(match (Plus (Num [c]) (Num [d]))) (result (Num [c+d]))
(match (Times x (Num [1])))        (result x)
"""
TARGETS = """\
[toy]
ops = ["toy.ops"]

[toy.passes]
simplify = ["toy.rules"]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A small project, which is the current folder and has a cache of its own."""
    root = tmp_path / "a project"
    (root / "rules").mkdir(parents=True)
    (root / "pyproject.toml").write_text("[tool.dslc]\n")
    for name, text in {
        "toy.ops": OPS,
        "toy.rules": RULES,
        "targets.toml": TARGETS,
    }.items():
        (root / "rules" / name).write_text(text)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def snapshot(project):
    def files():
        paths = (path for path in (project / "generated").rglob("*") if path.is_file())
        return {
            path.relative_to(project / "generated").as_posix(): path.read_bytes()
            for path in paths
            if "__pycache__" not in path.parts
        }

    return files

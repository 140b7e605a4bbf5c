from tests.support import dslc

UNTIDY, TIDY = "(match  (A x))(result x)\n", "(match (A x)) (result x)\n"


def test_formats_in_place_and_check_writes_nothing(tmp_path):
    path = tmp_path / "my.rules"
    path.write_text("// fine\n" + UNTIDY)
    checked = dslc("fmt", "--check", "my.rules", cwd=tmp_path)
    assert checked.returncode == 1
    assert checked.stdout.startswith("my.rules:2: not formatted")
    assert path.read_text() == "// fine\n" + UNTIDY
    assert dslc("fmt", ".", cwd=tmp_path).stdout == "formatted my.rules\n"
    assert path.read_text() == "// fine\n" + TIDY
    assert dslc("fmt", "--check", path).returncode == 0


def test_without_a_file_it_takes_the_project(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.dslc]\n")
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/targets.toml").write_text('[T.passes]\np = "p.rules"\n')
    for name in ("p", "unlisted"):
        (tmp_path / f"rules/{name}.rules").write_text(UNTIDY)
    assert dslc("fmt", cwd=tmp_path).stdout == "formatted rules/p.rules\n"
    assert (tmp_path / "rules/unlisted.rules").read_text() == UNTIDY


def test_a_file_that_does_not_parse_is_left_alone(tmp_path):
    (tmp_path / "bad.rules").write_text(UNTIDY + "(match (B x) (result x)\n")
    (tmp_path / "good.rules").write_text(UNTIDY)
    result = dslc("fmt", "bad.rules", "good.rules", cwd=tmp_path)
    assert result.returncode == 1
    assert "bad.rules:2:1" in result.stderr
    assert (tmp_path / "bad.rules").read_text().startswith(UNTIDY)
    assert (tmp_path / "good.rules").read_text() == TIDY


def test_line_ends_and_a_bom_do_not_fail_the_check(tmp_path):
    (tmp_path / "my.rules").write_text(TIDY, "utf-8-sig", newline="\r\n")
    assert dslc("fmt", "--check", tmp_path).returncode == 0


def test_converts_standard_input():
    assert (
        dslc("fmt", "--spelling", "arrow", "-", input=UNTIDY).stdout == "(A x) => x\n"
    )


def test_a_missing_file_stops_it_before_it_writes(tmp_path):
    (tmp_path / "my.rules").write_text(UNTIDY)
    result = dslc("fmt", "my.rules", "absent.rules", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot read absent.rules" in result.stderr

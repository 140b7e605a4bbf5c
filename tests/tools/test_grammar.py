import json
import re

from dslc.check.declarations.ops import ATTRIBUTES
from dslc.syntax.tree import KEYWORDS
from tests.support import ROOT


def test_the_textmate_grammar_knows_every_declaration():
    path = ROOT / "editors/vscode/dslc.tmLanguage.json"
    parts = json.loads(path.read_text("utf-8"))["repository"]
    starts = [parts[name]["begin"] for name in ("fact", "declaration")]
    for keyword in KEYWORDS:
        assert any(re.match(start, f"{keyword} name") for start in starts), keyword
    assert set(re.findall(r'"#(\w+)"', path.read_text("utf-8"))) == set(parts)


def test_the_textmate_grammar_knows_dotted_ops_and_every_attribute():
    path = ROOT / "editors/vscode/dslc.tmLanguage.json"
    parts = json.loads(path.read_text("utf-8"))["repository"]
    (op,) = (p["match"] for p in parts["rule"]["patterns"] if ".op." in str(p))
    for name in "arith.addi", "arith.addi!", "arith.(addi|subi)":
        assert re.match(op, f"({name} x)")[1] == name
    assert re.match(op, "(Add...)")[1] == "Add"
    (clause,) = (
        p["match"] for p in parts["declaration"]["patterns"] if "modifier" in str(p)
    )
    assert {*ATTRIBUTES, "permits"} <= set(re.findall(r"\w+", clause))

import json
import re

from dslc.syntax.tree import KEYWORDS
from tests.support import ROOT


def test_the_textmate_grammar_knows_every_declaration():
    path = ROOT / "editors/vscode/dslc.tmLanguage.json"
    parts = json.loads(path.read_text("utf-8"))["repository"]
    starts = [parts[name]["begin"] for name in ("fact", "declaration")]
    for keyword in KEYWORDS:
        assert any(re.match(start, f"{keyword} name") for start in starts), keyword
    assert set(re.findall(r'"#(\w+)"', path.read_text("utf-8"))) == set(parts)

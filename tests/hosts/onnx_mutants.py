"""Tests seeded mutants of the bundled ONNX rules: `python -m tests.hosts.onnx_mutants SEED COUNT`.

A mutant that is not refuted is tested again with another seed and twice the effort, and is
printed, since it may well be right.
"""

import random
import re
import sys
from collections import Counter
from functools import cache
from unittest.mock import patch

from dslc.check.analyze import analyze_pass
from dslc.diagnostics import Source, errors_in
from dslc.project.analysis import bundled
from dslc.verify.hosted import prove_or_test

_SWAPS = [
    ("Add", "Sub"), ("Mul", "Div"), ("Squeeze", "Unsqueeze"), ("Relu", "Abs"), ("==", "!="),
    ("<", "<="), (">", ">="), ("&&", "||"), ("+", "-"), ("all", "any"), ("add", "subtract"),
    ("multiply", "divide"), ("maximum", "minimum"), ("low", "high"), ("p", "q"), ("x", "y"),
]  # fmt: skip
_OTHER = dict(_SWAPS) | {b: a for a, b in _SWAPS}
_TOKEN = re.compile(r'"[^"]*"|[\w.]+|[=!<>]=|&&|\|\||\S')
_ATTRIBUTE = re.compile(r'\w+: (\w+|"[^"]*"|\[[^][]*\])(, |(?=\}))')

target = cache(bundled)


def checked(text, declarations=""):
    diagnostics = []
    source = Source("my.rules", f"{declarations}\n{text}")
    rules = analyze_pass("p", target("onnx", False).scope, [source], diagnostics)
    return None if errors_in(diagnostics) else rules


def findings(text, declarations="", effort=1):
    rules = checked(text, declarations)
    return prove_or_test(target("onnx", False), rules, rules.rules[0], effort)


def mutants(rule):
    """One conjunct dropped, one attribute dropped, or one token changed."""
    written = [each.text for each in rule.conditions if not each.implicit]
    for i in range(len(written)):
        left = "".join(f" && ({text})" for text in written[:i] + written[i + 1 :])
        yield f"{rule.match_text}{left} => {rule.result_text}"
    text = rule.text
    for found in _ATTRIBUTE.finditer(text):
        dropped = text[: found.start()] + text[found.end() :]
        yield dropped.replace(", }", "}").replace(" {}", "")
    for found in _TOKEN.finditer(text):
        word = found[0]
        if re.fullmatch(r"\d+(\.\d+)?", word):
            other = str(int(word) + 1) if word.isdigit() else str(float(word) * 1.1)
        else:
            other = _OTHER.get(word)
        if other:
            yield text[: found.start()] + other + text[found.end() :]


def drawn(seed):
    """Yield mutants that pass the checker, each with the declarations that it may use."""
    dice, seen = random.Random(seed), set()
    rules = [r for each in target("onnx").passes.values() for r in each.rules]
    rules = [rule for rule in rules if not rule.alternative]
    while True:
        rule = dice.choice(rules)
        items = re.split(r"\n(?=\S)", rule.origin.source.text)
        own = "\n".join(x for x in items if x.startswith(("func", "const")))
        text = dice.choice([*mutants(rule)] or [rule.text])
        if text not in seen and text != rule.text and checked(text, own):
            seen.add(text)
            yield text, own


def main(seed, count):
    tally = Counter()
    for _, (text, own) in zip(range(count), drawn(seed), strict=False):
        verdict = findings(text, own)[0].outcome.verdict
        if verdict == "tested":
            with patch("dslc.verify.testing.verdict._SEED", 1):
                verdict += f", then {findings(text, own, 2)[0].outcome.verdict}"
        if verdict != "refuted":
            print(f"{verdict}: {text}", flush=True)
        tally[verdict] += 1
    print(dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

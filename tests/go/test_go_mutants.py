"""Seeded one-token edits to Go's helpers: each is caught, or its rules are proved again."""

import os
import random
from collections import Counter
from pathlib import Path

from dslc.go.selection import select_go
from dslc.go.tree.package import Package
from dslc.go.tree.syntax import descendants, text
from dslc.model.declarations import Helper
from dslc.project.live import LiveTarget
from dslc.verify.dependencies import Dependencies
from dslc.verify.outcomes import prove_rule
from tests.go.test_go_source import answer, inputs, takes_numbers
from tests.go.trees import copy_tree, select_draft
from tests.support import need

MUTANTS = 50
SWAPS = {
    "+": "-",
    "-": "+",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "==": "!=",
    "!=": "==",
    "&": "|",
    "|": "&",
    "<<": ">>",
    ">>": "<<",
    "&&": "||",
    "||": "&&",
    "true": "false",
    "false": "true",
}


def users_of_helpers(ssa):
    """For each translated helper on numbers: itself, its target, and the rules that reach it."""
    found = {}
    paths = [ssa / f"_gen/{stem}.rules" for stem in ("generic", "ARM64", "PPC64")]
    for target, rules in select_go(paths).passes:
        dependencies, live = Dependencies(target), LiveTarget(target)
        for rule in rules.rules:
            for used in dependencies.of(rule):
                if (
                    isinstance(used, Helper)
                    and used.symbol.startswith("go_")
                    and takes_numbers(used)
                ):
                    entry = found.setdefault(used.name, (used, live, rules.name, []))
                    if entry[2] == rules.name:
                        entry[3].append(rule)
    return found


def edits(package, names):
    for name in sorted(names):
        for file, node in package.callables(name)[:1]:
            for token in descendants(node.child_by_field_name("body")):
                if token.type == "int_literal":
                    yield name, file, token, str(max(int(text(token), 0) - 1, 0) or 2)
                elif text(token) in SWAPS and token.parent.type != "unary_expression":
                    yield name, file, token, SWAPS[text(token)]


def verdict_of(target, rule):
    """Near its limit, z3's answer depends on what ran before. So doubt gets far more work."""
    verdict = prove_rule(target, rule).verdict
    return (
        prove_rule(target, rule, effort=20).verdict if verdict == "unknown" else verdict
    )


def judge(ssa, name, helper, live, stem, rules):
    """What became of the helper's rules, or None if the edit changes no valid result."""
    draft = "\n".join(dict.fromkeys(rule.origin.text for rule in rules))
    selection = select_draft(ssa, stem, draft)
    ((target, mutated),) = selection.passes
    like = [h for h in target.scope.helpers.get(name, ()) if h.symbol == helper.symbol]
    if selection.diagnostics or not like:
        return None  # Go would not build it: a constant overflows
    after = LiveTarget(target)
    results = (
        (answer(live, helper, a), answer(after, like[0], a))
        for a in inputs(helper, 300)
    )
    if all(old == new or old == ["panic"] for old, new in results):
        return None
    now = {rule.text: rule for rule in mutated.rules}
    fate = "harmless"
    for rule in rules:
        if (verdict := verdict_of(target, now[rule.text])) != "proved":
            if verdict_of(live.model, rule) == "proved":
                return verdict
            fate = "failing already"
    return fate


def test_edits_to_helpers(go, tmp_path):
    need(os.environ.get("DSLC_TEST_EVERYTHING"), "takes a minute; .ci/run runs it")
    ssa = copy_tree(go, tmp_path)
    users = users_of_helpers(ssa)
    candidates = list(edits(Package(ssa), users))
    random.Random(1).shuffle(candidates)
    fates = Counter()
    for name, file, token, new in candidates:
        path, code = ssa / Path(file.source.name).name, file.source.text.encode()
        path.write_bytes(
            code[: token.start_byte] + new.encode() + code[token.end_byte :]
        )
        if fate := judge(ssa, name, *users[name]):
            fates[fate] += 1
            print(fate, name, text(token.parent), "->", new)
        path.write_bytes(code)
        if fates.total() == MUTANTS:
            break
    print(fates)
    # A rule that becomes vacuous fails `--since` too. None may be left undecided.
    assert fates.keys() <= {"refuted", "vacuous", "harmless", "failing already"}
    assert fates.total() == MUTANTS and fates["refuted"] >= MUTANTS // 2

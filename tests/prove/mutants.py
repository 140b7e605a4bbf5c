"""Bundled rules, each with one seeded mistake. Some of the mistakes change nothing."""

import random
import re
from typing import NamedTuple

from dslc.diagnostics import Source
from dslc.project.analysis import analyze_source, bundled
from dslc.syntax.items import split_items

TARGETS = "generic", "ARM64", "PPC64"
NAME = re.compile(r"(?<![\w.])[A-Za-z]\w*")
WIDTHS = [
    *((a, b) for a in ("8", "16", "32", "64") for b in ("8", "16", "32", "64")),
    *(("W", ""), ("", "W"), ("W", "D"), ("D", "W"), ("B", "H"), ("H", "W"), ("H", "B")),
]
SIGNS = [
    *(("U", ""), ("", "U"), ("u", ""), ("", "u"), ("Z", ""), ("", "Z"), ("U", "S")),
    *(("S", "U"), ("Sign", "Zero"), ("Zero", "Sign"), ("RA", "RL"), ("RL", "RA")),
]


class Mutant(NamedTuple):
    kind: str
    target: object
    rules: object  # the pass that it was checked in
    rule: object


def operand_spans(text, start):
    """The operands of the op whose bracket opens at `start`."""
    spans, depth, begin = [], 0, start + 1
    for at in range(begin, len(text)):
        depth += (text[at] in "([{") - (text[at] in ")]}")
        if depth < 0 or (text[at] == " " and not depth):
            spans.append((begin, at))
            begin = at + 1
        if depth < 0:
            break
    return [(a, z) for a, z in spans[1:] if text[a] not in "<[{"]


def swap_operands(rule, names):
    text = rule.text
    for op in re.finditer(r"\((\w+) ", text):
        if op[1] in names and not getattr(names[op[1]], "commutative", True):
            spans = operand_spans(text, op.start())
            for (a, b), (c, d) in zip(spans, spans[1:], strict=False):  # noqa: RUF007
                yield text[:a] + text[c:d] + text[b:c] + text[a:b] + text[d:]


def change_constant(rule, names):
    text = rule.text
    for number in re.finditer(r"(?<![\w.])(0x[\da-f]+|\d+)(?![\w.])", text):
        value = int(number[0], 0)
        for other in value + 1, value - 1, 2 * value:
            yield f"{text[: number.start()]}{other}{text[number.end() :]}"


def drop_condition(rule, names):
    written = [condition for condition in rule.conditions if not condition.implicit]
    for dropped in written:
        kept = "".join(f" && ({c.text})" for c in written if c is not dropped)
        yield f"{rule.match_text}{kept} => {rule.result_text}"


def renamed(rule, names, changes):
    text = rule.text
    for name in NAME.finditer(text):
        for old, new in changes if name[0] in names else ():
            for part in re.finditer(old, name[0]):
                other = name[0][: part.start()] + new + name[0][part.end() :]
                if other in names:
                    yield text[: name.start()] + other + text[name.end() :]


KINDS = {
    "swap operands": swap_operands,
    "change a constant": change_constant,
    "drop a condition": drop_condition,
    "change a width": lambda rule, names: renamed(rule, names, WIDTHS),
    "change a signedness": lambda rule, names: renamed(rule, names, SIGNS),
}


def declarations(rules):
    sources = dict.fromkeys(rule.origin.source for rule in rules.rules)
    items = (item for source in sources for item in split_items(source))
    return "".join(f"{item.text}\n" for item in items if item.is_declaration)


def mutants(kind, count, seed):
    """Return `count` mutants that type-check, each of another rule, evenly by target."""
    rng, found = random.Random(f"{kind} {seed}"), []
    for target in map(bundled, TARGETS):
        integers = (f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))
        names = dict.fromkeys(integers) | target.scope.ops | target.scope.blocks
        originals = [(p, rule) for p in target.passes.values() for rule in p.rules]
        rng.shuffle(originals)
        own, share = [], -(-count // len(TARGETS))
        while originals and len(own) < share:
            texts = {}
            for rules, rule in originals[:share]:
                if options := [t for t in KINDS[kind](rule, names) if t != rule.text]:
                    texts.setdefault(rules, []).append(rng.choice(options))
            del originals[:share]
            for rules, lines in texts.items():
                source = Source("mutants.rules", declarations(rules) + "\n".join(lines))
                checked, _ = analyze_source(source, target)
                own += (Mutant(kind, target, checked, rule) for rule in checked.rules)
        found += rng.sample(own, min(share, len(own)))
    return found

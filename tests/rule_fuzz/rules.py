"""Makes a random rule: a law, set in a world, and then mutated."""

import re
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from random import Random

from tests.rule_fuzz import laws, mutations
from tests.rule_fuzz.instances import Instance, Misfit, is_register
from tests.rule_fuzz.terms import Rule, is_node, nodes, parse, show
from tests.rule_fuzz.worlds import WIDTHS

_TYPE_NAMES = {"bool": "Bool", "mem": "Mem", "flags": "Flags", "ptr": "BytePtr"}
_TRIES = 4
_MOST_NODES = 9


@dataclass(frozen=True)
class Recipe:
    """Each step has a seed of its own, so that shrinking can leave any out."""

    law: str
    seed: int
    steps: tuple  # (mutation, seed)


def draw(world, rng):
    """Return a recipe and its rule."""
    while True:
        topic = laws.COSTLY if rng.random() < 0.005 else rng.choice(laws.TOPICS)
        law, seed = rng.choice(topic), rng.getrandbits(32)
        try:
            rule = _set_in(world, law, Random(seed))
        except Misfit:
            continue
        pools = [mutations.KEEPING] * rng.choice([1, 1, 1, 2, 2, 2, 2, 3])
        if rng.random() < 0.15:
            pools.insert(rng.randrange(len(pools) + 1), mutations.SLIPS)
        steps = []
        for pool in pools:
            for _ in range(_TRIES):
                with suppress(Misfit):
                    step = rng.choice(pool), rng.getrandbits(32)
                    rule = _mutated(rule, world, *step)
                    steps.append(step)
                    break
        if _is_worth_trying(rule, world):
            return Recipe(law, seed, tuple(steps)), _typed(rule, world)


def follow(recipe, world):
    rule = _set_in(world, recipe.law, Random(recipe.seed))
    for step in recipe.steps:
        with suppress(Misfit):
            rule = _mutated(rule, world, *step)
    return _typed(rule, world)


def _is_worth_trying(rule, world):
    every = nodes(rule.pattern) + nodes(rule.result)
    # The judge sees only declared effects, so would take a lowered one for lost.
    seen = {node.op in world.own for node in every if world.ops[node.op].effect}
    # A result that is its pattern only loops.
    changes = _shape(rule.pattern) != _shape(rule.result)
    return len(every) <= _MOST_NODES and len(seen) < 2 and changes


def _shape(term):
    return re.sub(r"\w+:| <[^>]*>", "", show(term))


def _mutated(rule, world, mutation, seed):
    rng, rule = Random(seed), deepcopy(rule)
    changed = rule.earlier if rule.earlier and rng.random() < 0.7 else rule
    mutations.Mutator(changed, world, rng).apply(mutation)
    _expect_instance(changed, world, rng)
    return rule


def _expect_instance(rule, world, rng):
    if any(
        node.op not in world.ops for node in nodes(rule.pattern) + nodes(rule.result)
    ):
        raise Misfit
    for _ in range(_TRIES - 1):
        with suppress(Misfit):
            Instance(rule.pattern, world.ops, rng)
            return
    Instance(rule.pattern, world.ops, rng)


def _set_in(world, law, rng):
    width = world.width if world.declared and rng.random() < 0.9 else rng.choice(WIDTHS)
    if "%" in law:
        width = max(width, 16)
        law = law.replace("%", str(rng.choice([w for w in WIDTHS if w < width])))
    law = law.replace("$", str(width))
    law = _with_knowledge(law, world, rng)
    # A lowering rule has generic ops on its left only.
    lowered = rng.choice([(), (), ("result",), ("pattern", "result")])
    variants, rule = {}, None
    for text in law.split("; "):
        left, result = text.split(" => ")
        pattern, *conditions = left.split(" && ")
        rule = Rule(parse(pattern), conditions, parse(result), earlier=rule)
        for side in ("pattern", "result"):
            for node in nodes(getattr(rule, side)):
                if side in lowered and (machine := world.lowering(node.op)):
                    node.op, node.aux = machine, ""
                elif choices := world.variants[node.op]:
                    varied = node.op not in world.ops or rng.random() < 0.15
                    node.op = variants.setdefault(
                        node.op, rng.choice(choices) if varied else node.op
                    )
        rule.name_nodes()
        _expect_instance(rule, world, rng)
    if any(p.name in law for p in world.properties) and rng.random() < 0.7:
        # Few values have the shape of a fact by chance.
        return _mutated(rule, world, mutations.deepen, rng.random())
    return rule


def _with_knowledge(law, world, rng):
    def declared(stem):
        return [f"{p.name}(\\1)" for p in world.properties if p.name.startswith(stem)]

    zeros = declared("zeros") * 2 + ["knownZeros(\\1)"] * bool(world.base)
    zeros += ["(^possibleBits(\\1))"] * world.is_machine
    small = [f"^{each} < 128" for each in zeros]
    small += ["guardedBounds(\\1, b).unsigned.high < 128"] * 4 * bool(world.base)
    for word, ways in {
        "SMALL": small,
        "ZEROS": zeros,
        "EQUAL": declared("equal"),
    }.items():
        if word in law:
            if not ways:
                raise Misfit
            law = re.sub(rf"{word}\((\w)\)", rng.choice(ways), law)
    return law


def _type_of(kind):
    if isinstance(kind, tuple):
        return f"tuple({', '.join(map(_type_of, kind))})"
    name = "uint64" if is_register(kind) else min(kind)
    return f"typ.{_TYPE_NAMES.get(name) or name.title().replace('Ui', 'UI')}"


def _typed(rule, world):
    """Give a type to each new value that has none."""
    for node in nodes(rule.result)[1:] if is_node(rule.result) else ():
        kinds = {signature.result for signature in world.ops[node.op].signatures}
        if not node.type:
            node.type = (
                "v.Type" if None in kinds or len(kinds) > 1 else _type_of(*kinds)
            )
    if rule.earlier:
        _typed(rule.earlier, world)
    return rule

"""Makes a harmful case small, and writes it as files that `dslc` alone can rerun."""

from dataclasses import replace
from pathlib import Path
from random import Random

from tests.rule_fuzz import externs, product, rules
from tests.rule_fuzz.campaign import accepted_alone, harm_of, trials
from tests.rule_fuzz.functions import MEMORY_SIZE
from tests.rule_fuzz.judge import RULE, judge

_FUNCTIONS = 300


def shrink(harm, world):
    """Leave out mutations, then seek a shorter function, then leave out passes."""
    for step in reversed(harm.recipe.steps if harm.needs_rule else ()):
        steps = tuple(each for each in harm.recipe.steps if each != step)
        harm = _shortest(harm, world, replace(harm.recipe, steps=steps)) or harm
    shorter = _shortest(harm, world, harm.recipe)
    if shorter and len(shorter.trial.function) < len(harm.trial.function):
        harm = shorter
    for name in harm.trial.passes[1:]:
        passes = tuple(each for each in harm.trial.passes if each != name)
        harm = _retried(harm, world, passes=passes)
    if harm.verdict.input:
        harm = _retried(
            harm, world, inputs=((harm.verdict.input[0], bytes(MEMORY_SIZE)),)
        )
    return harm


def _retried(harm, world, **changes):
    trial = replace(harm.trial, **changes)
    compiled = product.compile_text(harm.text, world.target)
    verdict = judge(world.target, compiled, trial, harm.needs_rule)
    return replace(harm, trial=trial, verdict=verdict) if verdict.symptom else harm


def _shortest(harm, world, recipe):
    """The same harm, done by the rule of `recipe` to as short a function as is found."""
    rule = rules.follow(recipe, world)
    text = str(rule) if harm.needs_rule else ""
    if not (compiled := product.compile_text(text, world.target)):
        return None
    tried = trials(world, rule, Random(0), _FUNCTIONS, calm=True)
    for trial in sorted(tried, key=lambda trial: len(trial.function)):
        trial = replace(trial, passes=harm.trial.passes)
        verdict = judge(world.target, compiled, trial, harm.needs_rule)
        if verdict and verdict.symptom == harm.verdict.symptom:
            found = harm_of(harm.seed, world, recipe, text, trial, verdict)
            if found.needs_rule == harm.needs_rule:
                return found if accepted_alone(world, text) else None
    return None


def save(harm, world, folder):
    lines = world.lines(used_by=harm.text + harm.trial.function)
    lines = [line.replace(externs.__name__, "externs") for line in lines]
    target = f"--target {product.write_project(folder, world.base, lines)}"
    if lines:
        (folder / "externs.py").write_text(Path(externs.__file__).read_text())
    (folder / f"{RULE}.rules").write_text(harm.text)
    (folder / "f.ssa").write_text(harm.trial.function)
    passes = ",".join(harm.trial.passes)
    commands = [
        *(f"# {line}" for line in [harm.kind, *harm.verdict.detail.splitlines()]),
        f"dslc verify --no-cache {target} {RULE}.rules",
        f"dslc opt {target} --check --rules {RULE}.rules --passes {passes} f.ssa > after.ssa",
    ]
    if harm.verdict.input:
        arguments, memory = harm.verdict.input
        if any(memory):
            commands.append(
                f"# `run` zeroes memory, but the harm showed with {memory.hex()}"
            )
        given = f"--bits --memory {MEMORY_SIZE} {' '.join(map(str, arguments))}"
        commands += [
            f"dslc run {target} {name} {given}" for name in ("f.ssa", "after.ssa")
        ]
    (folder / "rerun.sh").write_text("\n".join(commands) + "\n")

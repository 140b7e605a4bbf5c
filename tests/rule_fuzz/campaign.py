"""Runs one seed: a world, a batch of rules in it, and the trials of those accepted."""

import re
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory, mkdtemp

from tests.rule_fuzz import product, rules
from tests.rule_fuzz.functions import Function
from tests.rule_fuzz.instances import Misfit
from tests.rule_fuzz.judge import Trial, Verdict, draw_trial, judge
from tests.rule_fuzz.worlds import KINDS, World

RULES_A_SEED = 300
_FIRINGS, _FUNCTIONS, _PATIENCE = 8, 40, 20
# What a rule or its declarations use, to tell one kind of harm from another.
_CONSTRUCTS = {
    "phi": r"\(Phi",
    "@": "@",
    ".Args": r"\.Args",
    "___": "___",
    "block": r"yes|\(Exit|^block",
    "memory": r"(?i)\((load|store|MOV\w+(load|store))",
    "atomic": r"Atomic|LDAR|STLR",
    "effect": r"  effect|NilCheck",
    "panic": r"panic|requires x != 1|  = x / y",
    "commutative variadic": r"\.\.\.\).*commutative",
    "ensures": r"^func .*ensures",
    "fact": r"^fact",
    "contract": r"guarded|knownZeros|rangeOf|possibleBits",
    "opaque": r"\{o:Object",
    "undefined": "undefined",
    "earlier rule": r"(?s)\(match.*\(match",
}


@dataclass(frozen=True)
class Harm:
    seed: int
    recipe: rules.Recipe
    text: str
    trial: Trial
    verdict: Verdict
    kind: str
    needs_rule: bool  # if not, the other passes do it alone


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    fired: set = field(default_factory=set)  # a digest of each accepted and fired rule
    harms: list = field(default_factory=list)
    crashes: list = field(default_factory=list)  # (seed, rule, error), of dslc itself

    def add(self, other):
        self.counts += other.counts
        self.fired |= other.fired
        self.harms += other.harms
        self.crashes += other.crashes


@contextmanager
def world_of(seed):
    with TemporaryDirectory() as folder:
        yield World(
            KINDS[seed % len(KINDS)], Random(f"world {seed}"), Path(folder, "all")
        )


def run_seed(seed, size=RULES_A_SEED, show=None):
    """`show` is called with each rule's text and what became of it."""
    tally, rng = Tally(), Random(seed)
    with world_of(seed) as world:
        drawn = {}
        for _ in range(size):
            recipe, rule = rules.draw(world, rng)
            drawn[str(rule)] = recipe, rule
        batch = Batch(world, drawn)
        for text, (recipe, rule) in drawn.items():
            fate = batch.verdicts[text]
            if fate == "proved":
                fate, found = search(
                    world, rule, batch.passes[text], Random(text), tally.counts
                )
                # What a user sees of one file decides, not what the batch reported.
                if found and accepted_alone(world, text):
                    tally.harms.append(harm_of(seed, world, recipe, text, *found))
                elif found or any(name in text for name in batch.failed):
                    fate = "rests on a failure"
            if fate in ("fired", "harmful"):
                tally.fired.add(
                    blake2b(f"{world.base} {text}".encode(), digest_size=8).digest()
                )
            tally.counts[fate] += 1
            if show:
                show(text, fate)
        tally.crashes += [(seed, *crash) for crash in batch.crashes]
    return tally


class Batch:
    """Compiles and verifies many rule files at once."""

    def __init__(self, world, texts):
        self.world = world
        self.passes, self.verdicts, self.crashes = {}, {}, []
        self.failed = set()  # the names of declarations
        files = {}
        for number, text in enumerate(texts):
            try:
                self.passes[text] = product.compile_text(text, world.target)
            except Exception as error:
                self._crashed(text, f"{type(error).__name__}: {error}")
            if self.passes.get(text):
                files[f"r{number}.rules"] = text
                (world.folder / f"r{number}.rules").write_text(text)
            else:
                self.verdicts.setdefault(text, "static error")
        self._verify(files)

    def _crashed(self, text, error):
        self.verdicts[text] = "crashed dslc"
        self.crashes.append((text, error))

    def _verify(self, files):
        try:
            _, records = product.verify(self.world.folder, self.world.name, files)
        except Exception as error:
            items = list(files.items())
            if len(items) == 1:
                self._crashed(items[0][1], f"{type(error).__name__}: {error}")
            else:
                self._verify(dict(items[::2]))
                self._verify(dict(items[1::2]))
            return
        for record in records:
            name, verdict = Path(record["file"]).name, record["verdict"]
            if text := files.get(name):
                if record.get("reason", "").startswith("a fault in dslc"):
                    self._crashed(text, record["reason"])
                elif self.verdicts.get(text, "proved") == "proved":
                    self.verdicts[text] = verdict
            elif name == product.OPS_FILE and verdict != "proved":
                self.failed |= self.world.declared_at([record["line"]])


def accepted_alone(world, text):
    folder = Path(mkdtemp(dir=world.folder.parent))
    name = product.write_project(folder, world.base, world.lines(used_by=text))
    (folder / "r.rules").write_text(text)
    return product.verify(folder, name, ["r.rules"])[0] == 0


def trials(world, rule, rng, count, calm=False):
    """Yield a trial for each of `count` tries at a function that succeeds."""
    for _ in range(count):
        with suppress(Misfit):
            yield draw_trial(Function(rule.pattern, world, rng, calm), world, rng)


def search(world, rule, compiled, rng, counts):
    """Return what became of an accepted rule, and any harmful trial with its verdict."""
    fired = 0
    for tried, trial in enumerate(trials(world, rule, rng, _FUNCTIONS)):
        verdict = judge(world.target, compiled, trial) or Verdict()
        if verdict.symptom:
            return "harmful", (trial, verdict)
        if verdict.loops:
            return "loops when fired", None
        fired += verdict.judged
        counts["functions"] += verdict.judged
        if fired == _FIRINGS or (tried >= _PATIENCE and not fired):
            break
    return "fired" if fired else "never fired", None


def harm_of(seed, world, recipe, text, trial, verdict):
    nothing = product.compile_text("", world.target)
    alone = judge(world.target, nothing, trial, must_fire=False)
    if alone.symptom:
        kind = f"{alone.symptom}, without the rule"
        return Harm(seed, recipe, "", trial, alone, kind, needs_rule=False)
    source = "\n".join([text, *world.lines(used_by=text)[len(world.fixed) :]])
    used = [name for name, sign in _CONSTRUCTS.items() if re.search(sign, source, re.M)]
    used += ["machine"] * world.is_machine
    compiled = product.compile_text(text, world.target)
    if not judge(
        world.target, compiled, replace(trial, passes=trial.passes[:1])
    ).symptom:
        used.append("later passes")
    kind = f"{verdict.symptom}: {', '.join(used) or 'values only'}"
    return Harm(seed, recipe, text, trial, verdict, kind, needs_rule=True)

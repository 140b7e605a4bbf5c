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
from tests.rule_fuzz.terms import nodes
from tests.rule_fuzz.worlds import KINDS, World

RULES_A_SEED = 500
_ACCEPTED = ("proved", "tested")
_FIRINGS, _FUNCTIONS, _PATIENCE = 6, 24, 10
# What a rule or its declarations may use. The first two that it does name a kind of harm.
_CONSTRUCTS = {
    "effect": r"  effect",
    "panic": r"panic|requires x != 1|^op (?!.*requires).*x / y",
    "fact": r"^fact",
    "ensures": r"^func .*ensures",
    "commutative variadic": r"\.\.\.\).*commutative",
    "opaque": r"\{o:Object",
    "___": "___",
    "@": "@",
    "new phi": r"\(result.*\(Phi",
    "phi": r"\(Phi(?!.*\(Phi).*\(result",
    ".Args": r"\.Args",
    "atomic": r"Atomic|LDAR|STLR",
    "block": r"yes|\(Exit",
    "memory": r"(?i)\((load|store|MOV\w+(load|store))",
    "contract": r"guarded|knownZeros|possibleBits",
    "undefined": "undefined",
    "earlier rule": r"(?s)\(match.*\(match",
}


@dataclass(frozen=True)
class Harm:
    seed: int
    recipe: rules.Recipe | None  # None if it cannot be shrunk
    text: str
    trial: Trial
    verdict: Verdict
    kind: str

    @property
    def needs_rule(self):
        """If not, the driver or the later passes do the harm alone."""
        return bool(self.text)


@dataclass
class Tally:
    fates: Counter = field(default_factory=Counter)
    functions: int = 0  # in which an accepted rule fired
    fired: set = field(default_factory=set)  # a digest of each accepted and fired rule
    harms: list = field(default_factory=list)
    crashes: list = field(default_factory=list)  # (seed, rule, error), of dslc itself

    def add(self, other):
        self.fates += other.fates
        self.functions += other.functions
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
    with world_of(seed) as world:
        batch = Batch(seed, world)
        rng = Random(seed)
        for _ in range(size):
            batch.add(*rules.draw(world, rng))
        return batch.finish(show)


class Batch:
    """Rules are fired first, since one that never fires is not worth a proof."""

    seconds_a_proof = product.SECONDS_A_PROOF

    def __init__(self, seed, world):
        self.seed, self.world = seed, world
        self.tally = Tally()
        self.fates = {}
        self.fired = {}  # by text: the recipe, and what firing showed
        self.failed = set()  # the names of declarations

    def add(self, recipe, rule):
        if (text := str(rule)) in self.fates:
            return
        try:
            compiled = product.compile_text(text, self.world.target)
        except Exception as error:
            self._crashed(text, f"{type(error).__name__}: {error}")
            return
        if not compiled:
            self.fates[text] = "static error"
            return
        firings = self.search(recipe, rule, compiled, Random(text))
        self.fates[text] = "loops when fired" if firings is None else "never fired"
        if firings:
            self.fired[text] = recipe, firings
            self.fates[text] = None

    def search(self, recipe, rule, compiled, rng):
        # A phi can be laid out in many more ways than other ops.
        effort = 3 if any(node.op == "Phi" for node in nodes(rule.pattern)) else 1
        tried = trials(self.world, rule, rng, _FUNCTIONS * effort)
        judged = ((trial, judge(self.world.target, compiled, trial)) for trial in tried)
        return fire(judged, _FIRINGS * effort)

    def harm(self, recipe, text, trial, verdict):
        return harm_of(self.seed, self.world, recipe, text, trial, verdict)

    def finish(self, show):
        files = {f"r{number}.rules": text for number, text in enumerate(self.fired)}
        for name, text in files.items():
            (self.world.folder / name).write_text(text)
        if files:
            self._verify(files)
        for text, (recipe, firings) in self.fired.items():
            if self.fates[text] in _ACCEPTED:
                self.fates[text] = self._accept(text, recipe, firings)
        self.tally.fates.update(self.fates.values())
        for text, fate in self.fates.items() if show else ():
            show(text, fate)
        return self.tally

    def _accept(self, text, recipe, firings):
        trial, verdict = firings[-1]
        # What a user sees of one file decides, not what the batch reported.
        harm = verdict.symptom and self.harm(recipe, text, trial, verdict)
        if harm and self._is_accepted(harm):
            self.tally.harms.append(harm)
        elif verdict.symptom or any(name in text for name in self.failed):
            return "rests on a failure"
        whole = f"{self.world.base} {text}".encode()
        self.tally.fired.add(blake2b(whole, digest_size=8).digest())
        self.tally.functions += len(firings)
        return "harmful" if verdict.symptom else "harmless"

    def _is_accepted(self, harm):
        """Where no rule is needed, it is the function's ops that must be accepted."""
        if harm.needs_rule:
            return accepted_alone(self.world, harm.text, self.seconds_a_proof)
        return ops_accepted(self.world, harm.trial.function)

    def _crashed(self, text, error):
        self.fates[text] = "crashed dslc"
        self.tally.crashes.append((self.seed, text, error))

    def _verify(self, files):
        try:
            _, records = product.verify(
                self.world.folder, self.world.name, files, self.seconds_a_proof
            )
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
                elif self.fates[text] in (None, *_ACCEPTED):
                    self.fates[text] = verdict
            elif name == product.OPS_FILE and verdict not in _ACCEPTED:
                self.failed |= self.world.declared_at([record["line"]])


def accepted_alone(world, text, seconds=product.SECONDS_A_PROOF):
    folder = Path(mkdtemp(dir=world.folder.parent))
    name = product.write_project(folder, world.base, world.lines(used_by=text))
    (folder / "r.rules").write_text(text)
    return product.verify(folder, name, ["r.rules"], seconds)[0] == 0


def ops_accepted(world, function):
    folder = Path(mkdtemp(dir=world.folder.parent))
    name = product.write_project(folder, world.base, world.lines(used_by=function))
    return name == world.base or product.verify(folder, name, [], 10)[0] == 0


def trials(world, rule, rng, count, calm=False):
    """Yield a trial for each of `count` tries at a function that succeeds."""
    for _ in range(count):
        with suppress(Misfit):
            yield draw_trial(Function(rule.pattern, world, rng, calm), world, rng)


def fire(judged, enough):
    """Return the trials that the rule fired in, with their verdicts; None if it loops.

    It stops at the first harm.
    """
    firings = []
    for tried, (trial, verdict) in enumerate(judged, start=1):
        verdict = verdict or Verdict()
        if verdict.loops:
            return None
        if verdict.judged:
            firings.append((trial, verdict))
        hopeless = tried == _PATIENCE and not firings
        if verdict.symptom or len(firings) == enough or hopeless:
            break
    return firings


def harm_of(seed, world, recipe, text, trial, verdict):
    nothing = product.compile_text("", world.target)
    alone = judge(world.target, nothing, trial, must_fire=False)
    if alone.symptom:
        text, verdict, used = "", alone, ["no rule"]
    else:
        source = "\n".join([text, *world.lines(used_by=text)[len(world.fixed) :]])
        used = [
            name for name, sign in _CONSTRUCTS.items() if re.search(sign, source, re.M)
        ]
        used = used[:2] or ["machine" if world.is_machine else "values"]
    compiled = product.compile_text(text, world.target)
    first_pass = replace(trial, passes=trial.passes[:1])
    if not judge(world.target, compiled, first_pass, must_fire=False).symptom:
        used.append("later passes")
    return Harm(
        seed, recipe, text, trial, verdict, f"{verdict.symptom}: {', '.join(used)}"
    )

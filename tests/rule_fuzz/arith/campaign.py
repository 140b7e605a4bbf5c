"""Runs one seed of rules over any width, poison, attributes, lists and the other kinds."""

from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.rule_fuzz import product
from tests.rule_fuzz.arith import refinement, rules
from tests.rule_fuzz.arith.functions import draw_trial
from tests.rule_fuzz.arith.laws import DECLARATIONS
from tests.rule_fuzz.campaign import RULES_A_SEED, Batch, Harm, fire
from tests.rule_fuzz.judge import judge

_FUNCTIONS = 24
_BUNDLED = Path(__file__).parents[3] / "rules/arith"


class World:
    """With no base it copies the ops of `arith`: a target that extends it rewrites xDSL's IR."""

    base = None

    def __init__(self, folder):
        self.folder = folder
        copied = () if self.base else ("integer.ops", "float.ops")
        texts = [(_BUNDLED / name).read_text() for name in copied]
        self._lines = "\n".join(texts).splitlines() + DECLARATIONS
        self.name = product.write_project(folder, self.base, self._lines)
        self.target = product.load(folder, self.name)

    def lines(self, used_by):
        return self._lines

    def declared_at(self, numbers):
        raise AssertionError(f"not accepted: {[self._lines[n - 1] for n in numbers]}")


class ArithBatch(Batch):
    family = "arith"
    seconds_a_proof = 3  # a rule of any width has 64 proofs

    def search(self, draft, rule, compiled, rng):
        judged = (self.attempt(draft, compiled, rng) for _ in range(_FUNCTIONS))
        return fire(judged, 3 if draft.fixed else _FUNCTIONS)

    def attempt(self, draft, compiled, rng):
        trial, target = draw_trial(draft, rng), self.world.target
        return trial, judge(target, compiled, trial, compare=refinement.compare)

    def harm(self, draft, text, trial, verdict):
        kind = f"{verdict.symptom}: {self.family}"
        return Harm(self.seed, None, text, trial, verdict, kind)


def run_seed(seed, size=RULES_A_SEED, show=None, kinds=(ArithBatch, World), **choices):
    """`choices` are those of `rules.draw`."""
    with TemporaryDirectory() as folder:
        make_batch, make_world = kinds
        batch, rng = make_batch(seed, make_world(Path(folder, "all"))), Random(seed)
        for _ in range(size):
            draft = rules.draw(rng, **choices)
            batch.add(draft, draft.rule)
        return batch.finish(show)

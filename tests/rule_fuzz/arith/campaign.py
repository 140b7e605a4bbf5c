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
    """It copies the ops of `arith`, since a target that extends it rewrites xDSL's IR."""

    base = None

    def __init__(self, folder):
        self.folder = folder
        texts = [(_BUNDLED / name).read_text() for name in ("integer.ops", "float.ops")]
        self._lines = "\n".join(texts).splitlines() + DECLARATIONS
        self.name = product.write_project(folder, self.base, self._lines)
        self.target = product.load(folder, self.name)

    def lines(self, used_by):
        return self._lines

    def declared_at(self, numbers):
        raise AssertionError(f"not accepted: {[self._lines[n - 1] for n in numbers]}")


class ArithBatch(Batch):
    seconds_a_proof = 3  # a rule of any width has 64 proofs

    def search(self, draft, rule, compiled, rng):
        trials = (draw_trial(draft, rng) for _ in range(_FUNCTIONS))
        target, compare = self.world.target, refinement.compare
        judged = ((t, judge(target, compiled, t, compare=compare)) for t in trials)
        return fire(judged, 3 if draft.fixed else _FUNCTIONS)

    def harm(self, draft, text, trial, verdict):
        return Harm(self.seed, None, text, trial, verdict, f"{verdict.symptom}: arith")


def run_seed(seed, size=RULES_A_SEED, show=None, **choices):
    """`choices` are those of `rules.draw`."""
    with TemporaryDirectory() as folder:
        batch, rng = ArithBatch(seed, World(Path(folder, "all"))), Random(seed)
        for _ in range(size):
            draft = rules.draw(rng, **choices)
            batch.add(draft, draft.rule)
        return batch.finish(show)

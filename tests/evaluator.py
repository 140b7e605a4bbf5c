"""Evaluates typed expressions of a bundled target."""

from functools import cache

from dslc.model.expressions import Construct, Var
from dslc.project.analysis import bundled
from dslc.project.live import LiveTarget


class Evaluator:
    def __init__(self, name, **options):
        self.model = bundled(name)
        self.live = LiveTarget(self.model)
        target = self.live.target(**options)
        self.config = target.config
        self.ops = list(target.ops.values())

    def evaluate(self, expr, bindings):
        return self.live.evaluate(expr, bindings, self.config)

    def record(self, of, *fields):
        return self.evaluate(constructor(of), dict(zip(of.fields, fields, strict=True)))


@cache
def constructor(of):
    return Construct(of, tuple(Var(part, name) for name, part in of.fields.items()))


evaluator = cache(Evaluator)

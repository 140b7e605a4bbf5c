"""Infers the weakest simple condition under which a refuted rule is right.

A guess is learned from examples and put to the prover, whose counterexample is one more
example for the next guess.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from random import Random

from dslc.model import types
from dslc.model.declarations import Helper
from dslc.model.expressions import Call, Expr, Var, walk
from dslc.model.rules import Rule
from dslc.model.types import ExprType
from dslc.prove.proofs import Failure
from dslc.syntax import tree
from dslc.syntax.printer import show
from dslc.verify.mends.edits import Editor
from dslc.verify.mends.examples import Examples, Point, is_variable, scalars
from dslc.verify.mends.judge import Draft, Judge
from dslc.verify.mends.learning import Conjunction, Learner
from dslc.verify.mends.vocabulary import Vocabulary

_GUESSES, _REGIONS = 24, 4
_MOST_RIGHT, _MOST_WRONG = 640, 1600
_FEWEST_VALUES = 3  # that a condition must leave to each numeric payload
_NOT_PLAIN = {
    "extern",
    "property",
    "undefined",
    "panic",
    "load",
    "store",
    "address",
    "contents",
}
_ABOUT_THE_IR = types.VALUE, types.BLOCK, types.TYPE, types.MEM
_OWN_HELPER, _COMMON_HELPER, _OTHER_HELPER = 0.6, 1.0, 4.0


def on_payloads(
    judge: Judge,
    editor: Editor,
    rule: Rule,
    failure: Failure,
    has_time: Callable[[], bool],
    known: Mapping[str, Sequence[int]] | None = None,
) -> Iterator[Draft]:
    """Yield the rule with each condition that is proved, the best first.

    `known` has the scalars of payloads for which the rule is right.
    """
    claim = failure.claim
    named = (a for node in rule.pattern.walk() for a in (node.auxint, node.aux) if a)
    payloads: dict[str, ExprType] = {
        var.name: var.type
        for var in walk(*named)
        if isinstance(var, Var)
        and var.name in editor.names
        and var.type not in _ABOUT_THE_IR
        and all(map(is_variable, scalars(claim.bindings[var.name])))
    }
    if not payloads:
        return
    constants = _constants(editor)
    examples = Examples(claim, payloads, constants)
    examples.gather(failure, known or {})
    helpers = _helpers(judge, rule)
    vocabulary = Vocabulary(judge.scope, examples, _written(editor), helpers, constants)
    banned: set[str] = set()
    learner = None
    for _ in range(_GUESSES):
        if not (examples.right and examples.wrong and has_time()):
            return
        if not learner:
            right, wrong = _some(examples.right, _MOST_RIGHT), _some(
                examples.wrong, _MOST_WRONG
            )
            learner = Learner(
                vocabulary.tests(examples.columns(right + wrong), len(right)),
                len(right),
            )
        if not (guess := _guess(learner, banned, examples, right)):
            return
        draft = judge.draft(editor.with_condition(" || ".join(c.text for c in guess)))
        verdict = judge.screen(draft.rule) if draft else False
        if draft and not isinstance(verdict, Failure):
            verdict = judge.prove(draft.rule)
        if isinstance(verdict, Failure) and examples.learn(verdict):
            learner = None
            continue
        if draft and verdict is True:
            yield draft
        banned.add(guess[-1].text)


def on_operands(judge: Judge, editor: Editor) -> Iterator[str]:
    """Ask a helper that promises something, such as a sign, about one operand."""
    for helper in judge.scope.symbols.values():
        signature = [each.type for each in (*helper.params, helper.result)]
        promises = helper.ensures or "property" in helper.traits
        if promises and signature == [types.VALUE, types.BOOL]:
            for name in editor.names:
                yield editor.with_condition(f"{helper.name}({name})")


def _guess(
    learner: Learner, banned: set[str], examples: Examples, right: list[Point]
) -> list[Conjunction]:
    """Return one conjunction, or two if the first leaves out a good part of what is right."""
    found: list[Conjunction] = []
    covered = None
    for _ in range(_REGIONS):
        if len(found) == 2 or not (best := learner.best(banned, covered)):
            break
        covered = best.right if covered is None else covered | best.right
        admitted = [right[at] for at in best.admitted()]
        if found and len(admitted) < min(10, len(found[0].admitted()) / 10):
            break
        if not _is_narrow(examples, admitted):
            found.append(best)
    return sorted(found, key=lambda each: each.cost)


def _is_narrow(examples: Examples, admitted: Sequence[Point]) -> bool:
    """Whether some number has so few values left that the pattern could list them."""
    start = 0
    for name, of in examples.payloads.items():
        end = start + len(scalars(examples.claim.bindings[name]))
        if isinstance(of, types.IntType | types.FloatType | types.RecordType):
            fewest = _FEWEST_VALUES - isinstance(of, types.RecordType)
            had = {p[start:end] for p in (*examples.right, *examples.wrong)}
            if len({p[start:end] for p in admitted}) < min(fewest, len(had) - 1):
                return True
        start = end
    return False


def _some(points: dict[Point, None], most: int) -> list[Point]:
    """The newest, the plainest, and others at random."""
    every = list(points)
    shuffled = Random(0).sample(every, len(every))
    chosen = [*every[-most // 4 :], *sorted(every, key=max)[: most // 4], *shuffled]
    return list(islice(dict.fromkeys(chosen), most))


def _constants(editor: Editor) -> list[int]:
    found = []
    for part in tree.walk(editor.rule):
        if isinstance(part, tree.Number):
            with suppress(ValueError):  # a float
                found.append(int(part.text, 0))
    return found


def _written(editor: Editor) -> list[str]:
    """The expressions of the result, and their parts."""
    kinds = tree.Binary, tree.Unary, tree.Call, tree.Composite
    return [show(part, 0) for part in editor.parts if isinstance(part, kinds)]


def _helpers(judge: Judge, rule: Rule) -> dict[Helper, float]:
    """The plain helpers, and what each costs.

    One made for something else may fit by accident, so it costs more than a few comparisons.
    """
    ops = {part.op for part in rule.parts()}
    code: list[Expr] = [
        test for op in ops for i in op.instances for test in (*i.requires, *i.encodes)
    ]
    code += (
        t
        for op in ops
        for p in (op.auxint, op.aux)
        if p
        for t in getattr(p.type, "invariants", ())
    )
    code += rule.expressions()
    meanings = (i.meaning for op in ops for i in op.instances if i.meaning)
    own = {e.helper.name for e in walk(*code, *meanings) if isinstance(e, Call)}
    # Users come after what they use.
    for helper in reversed(judge.scope.symbols.values()):
        if helper.name in own and helper.body:
            inner = walk(helper.body, *helper.requires)
            own |= {e.helper.name for e in inner if isinstance(e, Call)}
    with_ops = {op.origin.source.name for op in judge.scope.ops.values() if op.origin}

    def cost(helper: Helper) -> float:
        is_common = helper.origin.source.name not in with_ops
        if any(isinstance(p.type, types.RecordType) for p in helper.params):
            return _OWN_HELPER  # the type says what it is for
        return (
            _OWN_HELPER
            if helper.name in own
            else _COMMON_HELPER if is_common else _OTHER_HELPER
        )

    return {
        # Of two that fit, the shorter is more often what is meant, and easier to prove.
        helper: cost(helper) + min(len(list(walk(helper.body))), 20) / 200
        for helper in judge.scope.symbols.values()
        if helper.body
        and helper.params
        and not (helper.depth or helper.traits & _NOT_PLAIN)
        if helper.result.type is types.BOOL or cost(helper) < _OTHER_HELPER
    }

"""The interpreter changes memory in place, so a meaning must not go back to an earlier state."""

from __future__ import annotations

from dslc.model import types
from dslc.model.expressions import Builtin, Call, Expr, If, Let, Var, children, traits
from dslc.syntax.mistake import Mistake
from dslc.syntax.tree import Span

_GIVEN = object()  # the state that the operands or parameters hold


def check_one_memory(body: Expr, span: Span) -> None:
    if "store" in traits(body):
        run = _Run(span)
        run.demand(run.state_of(body, {}))


def _holds_memory(of: types.ExprType) -> bool:
    return types.contains(of, lambda part: part is types.MEM)


class _Run:
    """Follows the order of evaluation. A state of memory is just an identity."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self._live = _GIVEN

    def demand(self, state: object) -> None:
        if state is not self._live:
            message = "this uses a memory that a store has replaced, or loses the store"
            hint = "load first, with `let`, and give the last memory as the result"
            raise Mistake("stale-memory", self._span, message, hint)

    def state_of(self, expr: Expr, named: dict[str, object]) -> object:
        """The state that the expression's value holds, or None if it holds no memory."""
        match expr:
            case Var():
                state = named.get(expr.name, _GIVEN)
            case Let():
                value = self.state_of(expr.value, named)
                state = self.state_of(expr.body, {**named, expr.name: value})
            case If():
                state = self._either(expr, named)
            case _:
                held = {self.state_of(child, named) for child in children(expr)} - {
                    None
                }
                if isinstance(expr, Builtin | Call):
                    for each in held:
                        self.demand(each)
                    stores = (
                        expr.helper.traits if isinstance(expr, Call) else {expr.name}
                    )
                    self._live = object() if "store" in stores else self._live
                    held = {self._live}
                state = held.pop() if len(held) == 1 else object()
        return state if _holds_memory(expr.type) else None

    def _either(self, expr: If, named: dict[str, object]) -> object:
        self.state_of(expr.test, named)
        before, ends, current = self._live, set(), True
        for branch in (expr.then, expr.otherwise):
            self._live = before
            current &= self.state_of(branch, named) is self._live
            ends.add(self._live)
        self._live = before if ends == {before} else object()
        return self._live if current else object()

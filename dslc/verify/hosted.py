"""Fires rules on a host's own objects: to test them, or to compare with dslc's IR."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from dslc.emit.binding import binding_of
from dslc.emit.names import Module
from dslc.errors import DslcError
from dslc.hosts import Host, memory
from dslc.hosts.evaluation.evaluator import Evaluator
from dslc.hosts.target import HostTarget
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.project.live import LiveTarget
from dslc.ssa.ir import Function
from dslc.ssa.ops import Arg, MakeResult
from dslc.verify.outcomes import prove_rule
from dslc.verify.testing.verdict import outcomes_of_testing
from dslc.verify.verdicts import Finding


class _OnHost(NamedTuple):
    live: LiveTarget
    host: Host
    evaluator: Evaluator | None


@lru_cache(maxsize=16)
def _on_host(model: TargetModel) -> _OnHost | str:
    """Or why the host cannot be loaded. A proof does not need it."""
    live = LiveTarget(model, host=model.host)
    target = live.target()
    assert isinstance(target, HostTarget)
    try:
        return _OnHost(live, target.host, target.host.evaluator())
    except DslcError as error:
        return str(error)


def is_left_to_host(model: TargetModel, rule: Rule) -> bool:
    """Whether only the host can tell which inputs of the rule are valid."""
    if not (model.host and rule.lacks_meanings):
        return False
    loaded = _on_host(model)
    return isinstance(loaded, str) or loaded.evaluator is not None


def absence(model: TargetModel) -> tuple[str, ...]:
    """What is taken on trust because the target's host cannot be loaded."""
    if model.host and isinstance(loaded := _on_host(model), str):
        return (f"the binding, on which no rule was fired: {loaded}",)
    return ()


def prove_or_test(
    model: TargetModel, rules: PassModel, rule: Rule, effort: int
) -> list[Finding]:
    loaded = _on_host(model)
    if not isinstance(loaded, str) and loaded.evaluator:
        found = outcomes_of_testing(loaded.live, loaded.evaluator, rules, rule, effort)
        return [Finding(0, outcome) for outcome in found]
    outcome = prove_rule(model, rule, effort=effort)
    if isinstance(loaded, str) and outcome.verdict == "unsupported":
        reason = f"{outcome.reason}; and it was not tested: {loaded}"
        outcome = outcome._replace(reason=reason)
    return [Finding(0, outcome)]


def fault_on_host(
    model: TargetModel,
    rules: PassModel,
    rule: Rule,
    before: Function,
    root: str,
    after: Function,
    config: Any,
) -> tuple[str, str] | None:
    """`rule` made `after` of `before`. Return what goes wrong on the host, with a detail."""
    if isinstance(loaded := _on_host(model), str):
        return None
    live, host, _ = loaded
    old, new = host.example(before), host.example(after)
    if not (old and new and _is_valid(host, old[0])):
        return None
    ir, values = old
    (matcher,) = live.compile(replace(rules, rules=(rule,))).rewriters.values()
    subject = next(values[value] for value in values if repr(value) == root)
    editor = host.edit(ir)
    try:
        found: Any = matcher(subject, config)
        if not found:
            binding = binding_of(Module(model.scope, {}, model.host))
            excused = binding.may_refuse(rule) or not all(map(host.op, editor.values()))
            return None if excused else ("does not fire", host.show(subject))
        editor.apply(subject, found[1])
        editor.close(True)
        host.check(ir)
    except Exception as error:
        return "fails", f"{type(error).__name__}: {error}"
    finally:
        memory.forget()
    if _results(host, values) != _results(host, new[1]):
        return "builds something else", host.write(ir).decode()
    return None


def _is_valid(host: Host, ir: Any) -> bool:
    try:
        host.check(ir)
    except Exception:  # the host has limits that the declarations do not state
        return False
    return True


def _results(host: Host, values: dict[Any, Any]) -> list[Any]:
    """Each result as a term, which says nothing of order or of sharing."""
    terms: dict[int, Any] = {id(x): v.auxint for v, x in values.items() if v.op is Arg}

    def term(value: Any) -> Any:
        if id(value) not in terms:
            head = host.name(value), host.type(value), host.payloads(value)
            terms[id(value)] = *head, *map(term, host.operands(value))
        return terms[id(value)]

    (end,) = (x for v, x in values.items() if v.op is MakeResult)
    return list(map(term, host.operands(end)))

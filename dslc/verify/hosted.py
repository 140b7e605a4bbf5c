"""Fires a rule on a host's own objects, and compares that with its firing on dslc's IR."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any

from dslc.emit.binding import binding_of
from dslc.emit.names import Module
from dslc.errors import DslcError
from dslc.hosts import Host, memory
from dslc.hosts.target import HostTarget
from dslc.model.rules import Rule
from dslc.model.targets import PassModel, TargetModel
from dslc.project.live import LiveTarget
from dslc.ssa.ir import Function
from dslc.ssa.ops import Arg, MakeResult


@lru_cache(maxsize=16)
def _on_host(model: TargetModel) -> tuple[LiveTarget, Host] | None:
    """None if the host is not installed: a proof does not need it."""
    live = LiveTarget(model, host=model.host)
    target = live.target()
    assert isinstance(target, HostTarget)
    try:
        return live, target.host
    except DslcError:
        return None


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
    if not (loaded := _on_host(model)):
        return None
    live, host = loaded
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

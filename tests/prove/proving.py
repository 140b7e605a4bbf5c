"""A short way to prove one rule."""

from functools import cache

from dslc.check.analyze import analyze_pass
from dslc.diagnostics import Source, errors_in
from dslc.verify.firing import fire
from dslc.verify.outcomes import prove_rule
from tests.support import model_of

_target = cache(model_of)


def outcome(rule, ops="", extends=None, dialect=None):
    target, found = _target(ops, "", extends, dialect), []
    rules = analyze_pass(
        "rules", target.scope, [Source("test.rules", rule)], found
    ).rules
    assert not errors_in(found), found[0].render()
    return prove_rule(target, *rules)


def fired(rule, ops="", extends=None):
    """The outcome of the proof. If that passes, the generated code must fire and agree."""
    target = _target(ops, "", extends, None)
    found = []
    rules = analyze_pass("rules", target.scope, [Source("test.rules", rule)], found)
    assert not errors_in(found), found[0].render()
    result = prove_rule(target, *rules.rules)
    if result.verdict in ("proved", "tested"):
        firing = fire(target, rules, *rules.rules, effort=1)
        assert firing and not firing.fault, firing
    return result

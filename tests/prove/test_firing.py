import pytest

from dslc.diagnostics import Source
from dslc.emit import actions
from dslc.project.analysis import analyze_source, bundled
from dslc.prove.firing import Fired, fire
from dslc.prove.policy import Policy


def fire_last(text, name="generic"):
    target = bundled(name, passes=False)
    rules, _ = analyze_source(Source("test.rules", text), target)
    assert len(rules.rules) == len(text.splitlines())
    return fire(target, rules, rules.rules[-1], Policy())


@pytest.mark.parametrize(
    ("target", "rules"),
    [
        (
            "generic",
            "(Mul64 x (Const64 [c])) && c*3 == 1 => (Mul64 (Const64 <typ.Int64> [c]) x)",
        ),
        (
            "generic",
            "(Neg8 x:(Const8 [c])) && c != -128 => (Const8 [-c])\n(Neg8 x:(Const8)) => x",
        ),
        ("generic", "(Com64 inner:(Com64 x)) && inner.Uses == 3 => x"),
        ("generic", "(Add64 x y) && x.ID > y.ID && y.Op == Neg64 => (Add64 y x)"),
        (
            "generic",
            "(And64 x (Const64 [c])) && c != -1 && int64(knownZeros(x))|c == -1 => x",
        ),
        ("generic", "(Load <t> p (Store {t} q x _)) && p != q && isPast(p, q, 0) => x"),
        ("generic", "(If (Not c) yes no) => (If c no yes)"),
        ("ARM64", "(LessThan (InvertFlags f)) => (GreaterThan f)"),
        ("ARM64", "(AndB x y) => (AND x y)"),
        (
            "PPC64",
            "(ADD x (MOVDconst [c])) && config.power == 10 && is16Bit(c) => (ADDconst [c] x)",
        ),
    ],
)
def test_an_input_is_found_and_both_sides_run(target, rules):
    assert fire_last(rules, target) == Fired()


def test_no_input_gets_past_a_rule_that_takes_them_all():
    assert (
        fire_last("(Neg8 x:(Const8 [c])) && c|1 != 0 => x\n(Neg8 x:(Const8)) => x")
        is None
    )


@pytest.mark.parametrize(
    ("rule", "right", "wrong"),
    [
        ("(Neg64 (Sub64 x y)) => (Sub64 y x)", "(y, x)", "(x, y)"),
        ("(Add8 (Const8 [c]) (Const8 [d])) => (Const8 [c+d])", "c + d", "c - d"),
        ("(If (Not c) yes no) => (If c no yes)", "b.swap_successors()", "pass"),
        (
            "(Store {t} p x (Store {t} p y m)) => (Store {t} p x m)",
            "(p, x, m)",
            "(p, p, m)",
        ),
    ],
)
def test_a_fault_in_the_emitter_shows(monkeypatch, rule, right, wrong):
    assert fire_last(rule) == Fired()
    emit = actions.Action._rewrite
    monkeypatch.setattr(
        actions.Action,
        "_rewrite",
        lambda self: [s.replace(right, wrong) for s in emit(self)],
    )
    assert fire_last(rule).fault == "its generated code changes a result"

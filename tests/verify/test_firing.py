import pytest

from dslc.diagnostics import Source
from dslc.emit import actions, python
from dslc.project.analysis import analyze_source, bundled
from dslc.verify.firing import Fired, fire
from tests.verify.searches import verified


def fire_last(text, name="generic"):
    target = bundled(name, passes=False)
    rules, _ = analyze_source(Source("test.rules", text), target)
    assert len(rules.rules) == len(text.splitlines())
    return fire(target, rules, rules.rules[-1], 1)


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
            "(p, v.args[2].args[1], m)",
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


SWAP = "(Neg64 (Sub64 x y)) => (Sub64 y x)"


@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("return ", "x.uses += 1; return ", "its generated code builds ill-formed SSA"),
        ("(y, x)", "(y, v)", "its generated code builds ill-formed SSA"),
        ("(y, x)", "(y, nameless)", "its generated code crashes"),
    ],
)
def test_a_firing_that_goes_wrong_is_a_refutation(monkeypatch, right, wrong, fault):
    sabotage(monkeypatch, lambda lines: [s.replace(right, wrong) for s in lines])
    (record,) = verified(
        '(match (Neg64 (Sub64 x y))) (result (Sub64 y x)) (waive "why")'
    )
    assert record.outcome[:2] == ("refuted", fault)


def sabotage(monkeypatch, change):
    emit = actions.Action.lines
    monkeypatch.setattr(actions.Action, "lines", lambda *args: change(emit(*args)))


def test_a_new_panic_is_a_refutation(monkeypatch):
    ops = """
op (K <int64> [c:int64]) int64 = c
op (Half x:int64) int64 = x / 2
op (Over [c:int64] x:int64) int64 = if c == 0 then panic else x / c
"""
    rule = "(Half x) => (Over [2] x)"
    assert verified(rule, ops, None)[0].outcome.verdict == "proved"
    sabotage(monkeypatch, lambda lines: [s.replace(", 2)", ", 0)") for s in lines])
    (record,) = verified(rule, ops, None)
    assert record.outcome[:2] == ("refuted", "the function crashes after its rewrite")


@pytest.mark.parametrize(
    "rule",
    [
        SWAP,
        "(Com64 inner:(Com64 x)) && inner.Uses == 1 => x",
        "(And64 x (Const64 [c])) && c != -1 && int64(knownZeros(x))|c == -1 => x",
    ],
)
def test_code_that_never_fires_is_refuted(monkeypatch, rule):
    sabotage(monkeypatch, lambda lines: ["pass"])
    assert "does not fire" in fire_last(rule).fault


def test_the_solver_sees_a_condition_that_the_emitter_got_wrong(monkeypatch):
    """The reference matcher runs the emitter's expressions, and so shares this fault."""
    rule, emit = "(Neg8 (Const8 [c])) && c > 3 => (Const8 [-c])", python.Printer.exact

    def wrong(self, expr):
        code = emit(self, expr)
        return code._replace(text=code.text.replace("c > 3", "c > 300"))

    monkeypatch.setattr(python.Printer, "exact", wrong)
    assert "does not fire" in fire_last(rule).fault


@pytest.mark.parametrize(
    ("path", "verdict", "never_fired"),
    [
        ("operator:truth", "proved", False),
        ("operator:not_", "proved", False),
        ("no.such.module:function", "proved", True),
        ("builtins:len", "refuted", False),
    ],
)
def test_an_extern_that_raises_is_a_crash_unless_it_is_absent(
    path, verdict, never_fired
):
    (record,) = verified(f"""
extern func pays(n int8) (r bool)  ensures true  = "{path}"
(Neg8 (Const8 [c])) && pays(c) && c&-2 == 0 => (Const8 [-c])""")
    assert (record.outcome.verdict, record.outcome.never_fired) == (
        verdict,
        never_fired,
    )


def test_an_extern_may_refuse_an_object_that_was_made_up():
    ops = """
type Shape
op (Flat {s:Shape} x:int64) int64 = x
extern func isFlat(s Shape) (r bool)  ensures true  = "math:isfinite"
"""
    (record,) = verified("(Flat {s} x) && isFlat(s) => x", ops, None)
    assert (record.outcome.verdict, record.outcome.never_fired) == ("proved", True)


def test_a_block_rule_may_give_its_own_block_to_an_extern():
    rule = "(If c yes no) && guardedAs(c, true, b) => (First yes no)"
    assert verified(rule)[0].outcome.verdict == "proved"

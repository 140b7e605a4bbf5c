"""Generated code stays short and narrow, and says each thing once."""

import ast
import random

import black
import pytest

from dslc.diagnostics import Source
from dslc.emit import modules
from dslc.emit.layout import lay_out
from dslc.match.reference import first_match
from dslc.project.analysis import analyze_source
from dslc.project.live import LiveTarget
from dslc.ssa import types
from dslc.ssa.ir import Block, Function
from dslc.ssa.support import RuleError
from tests.match.test_tree import ARITY, LIVE, OPS, random_rule, random_value
from tests.support import ROOT, model_of

COMMITTED = sorted(
    path.relative_to(ROOT).as_posix() for path in (ROOT / "generated").rglob("*.py")
)


def assert_readable(text):
    functions = [f for f in ast.parse(text).body if isinstance(f, ast.FunctionDef)]
    assert [f.name for f in functions if f.end_lineno - f.lineno >= 300] == []
    assert [line for line in text.splitlines() if len(line) > 160] == []
    assert len({f.name for f in functions}) == len(functions)
    assert not any(isinstance(n, ast.Lambda) for f in functions for n in ast.walk(f))


def compiled(text, live=LIVE):
    """The rules, their module as `gen` writes it, and that module's rewriters by op."""
    rules, found = analyze_source(Source("test.rules", text), live.model)
    assert {d.code for d in found} <= {"unused", "shadowed", "duplicate"}
    code = lay_out(modules.pass_module(live.model, rules, {}), {})
    space = dict(live.definition.modules("ops"))
    exec(code, space)
    return rules.rules, code, {op.name: f for op, f in space["RULES"].rewriters.items()}


def builder(live=LIVE):
    block = Block(Function("f", (), ()), 1)

    def make(op, *args, auxint=0):
        value = block.new(live.target().ops[op], types.INT64, args, auxint)
        value.uses = 1000  # so that no rewrite drops it
        return value

    return make


def nested(template, depth):
    pattern = "x"
    for level in range(depth):
        pattern = template.format(pattern, level)
    return pattern


@pytest.mark.parametrize("name", COMMITTED)
def test_committed_code_is_readable(name):
    assert_readable((ROOT / name).read_text("utf-8"))


@pytest.mark.parametrize(
    "rules",
    [
        [f"(Sub x (K [{i}])) => (Hit [{i}] x)" for i in range(700)],
        [f"(Add x (K [c])) && c == {i} => (Hit [{i}] x)" for i in range(400)],
        [f"{nested('(Imm [{1}] {0})', 30)} && x.ID > {i} => x" for i in range(20)],
        [f"(Sub {nested('(Un {0})', i)} (K [{i}])) => x" for i in range(40)],
        [f"{nested('(Add {0} y{1})', 10)} && 9/x.ID > {i} => x" for i in range(9)],
    ],
    ids=["constants", "conditions", "chain", "prefixes", "orderings"],
)
def test_large_and_deep_rule_sets_are_readable(rules):
    assert_readable(compiled("\n".join(rules))[1])


def test_each_of_many_constants_finds_its_rule():
    text = "\n".join(f"(Un (K [{i * 7}])) => (Hit [{i}])" for i in range(600))
    _, code, rewriters = compiled(text)
    assert black.format_str(code, mode=black.Mode()) == code
    make = builder()
    values = [make("Un", make("K", auxint=c)) for c in range(4300)]
    fired = [value.auxint for value in values if rewriters["Un"](value, None)]
    assert fired == list(range(600))


@pytest.mark.parametrize("root", ["Add", "Mad", "Many", "Sub"])
def test_a_split_root_fires_the_rule_of_the_plain_matcher(root):
    rng = random.Random(root)
    written = [random_rule(rng, root, i, 12)[0] for i in range(200)]
    # Rarely true, so that values get as far as the last part.
    text = "\n".join(
        rule.replace(" =>", f" && v.ID%23 == {i % 23} =>")
        for i, rule in enumerate(written)
    )
    rules, code, rewriters = compiled(text)
    assert_readable(code)
    assert f"def rewrite_{root}_with_" in code
    assert black.format_str(code, mode=black.Mode()) == code
    block = Block(Function("f", (), ()), 1)
    pool = [random_value(rng, block, [], "K", 12) for _ in range(3)]
    fired = set()
    for _ in range(120):
        pool.append(random_value(rng, block, pool, rng.choice([*ARITY]), 12))
        value = random_value(rng, block, pool, root, 12)
        expected = first_match(rules, value, LIVE.evaluate)
        assert rewriters[root](value, None) == (expected and expected.rule.text)
        fired.add(expected and expected.rule)
    assert len(fired) > 10


def test_a_part_takes_no_variable_that_a_field_is_named_after():
    live = LiveTarget(model_of("record R { depth int64 }\nop (P [r:R]) int64"))
    text = "\n".join(f"(P [r]) && r.depth == {i} => (P [R{{-1}}])" for i in range(99))
    rules, _, rewriters = compiled(text, live)
    value = builder(live)("P", auxint=live.definition.modules("ops")["RecordR"](98))
    assert rewriters["P"](value, None) == rules[98].text


def test_a_split_property_tells_a_false_fact_from_none():
    facts = (f"fact odd (K [{i}]) = {str(i % 2 == 1).lower()}" for i in range(300))
    ops = "\n".join([OPS, "property odd(x Value) bool  depth 1  = true", *facts])
    live = LiveTarget(model_of(ops))
    code = lay_out(modules.ops_module(live.model, {}), {})
    assert_readable(code)
    assert "def odd_with_" in code
    odd, make = live.definition.modules("ops")["odd"], builder(live)
    answers = [odd(make("K", auxint=i)) for i in range(302)]
    assert answers == [False, True] * 150 + [True, True]


def test_a_deep_rule_has_one_text_and_one_body_with_its_own_names():
    rule = "(Add left:(Add x (K [c])) (Add y (Un x))) && left.ID > 0 => (Hit [c] y)"
    _, code, _ = compiled(rule)
    assert code.count(rule) == code.count("=>") == code.count(".become(") == 1
    assert "for left, add in" in code


def test_wrapped_text_is_the_rule_s_own():
    words = r"""\" ) ; ' \\ \n é 𝄞  two  spaces """ * 12
    live = LiveTarget(model_of("op (Say {s:string}) int64"))
    rule = f'(Say {{s}}) && s != "" && {"v.ID != 77 && " * 20}s != "\\\\ \\" é" => (Say {{"{words}"}})'
    (rule,), code, rewriters = compiled(rule, live)
    assert "rule = (" in code
    value = builder(live)("Say")
    value.aux = "text"
    assert rewriters["Say"](value, None) == rule.text


CALLS = []


def noted(number):
    CALLS.append(number)
    return number + 1


def test_a_let_is_computed_once_and_only_where_it_is_reached():
    _, code, rewriters = compiled(f"""
        extern func next(n int64) (r int64)  ensures true  = "{__name__}:noted"
        (Un (K [c])) && c > 0 && (let n = next(c) in n > 2 && n < 9) => (K [next(c)])
    """)
    assert "n = next(c)\n" in code
    CALLS.clear()
    make = builder()
    values = [make("Un", make("K", auxint=c)) for c in (0, 1, 5)]
    assert [bool(rewriters["Un"](v, None)) for v in values] == [False, False, True]
    assert (CALLS, values[2].auxint) == ([1, 5], 6)


@pytest.mark.parametrize(
    ("condition", "result", "expected"),
    [
        ("c == 0 || (let n = 8/c in n > 1)", "c", [0, 2]),
        ("(let n = up(c) in n > 0) && (let n = up(9) in n > c)", "up(c)", [1, 3]),
        ("(let n = up(c) in n > 0)", "(let n = c*2 in n) + up(c)", [1, 7]),
        ("true", "let n = (let k = c+1 in k*k) in n+n", [2, 18]),
    ],
)
def test_lets_do_not_disturb_one_another(condition, result, expected):
    _, code, rewriters = compiled(f"""
        func up(i int64) int64 = i + 1
        (Un (K [c])) && ({condition}) => (K [{result}])
    """)
    assert_readable(code)
    make = builder()
    values = [make("Un", make("K", auxint=c)) for c in (0, 2)]
    assert all(rewriters["Un"](value, None) for value in values)
    assert [value.auxint for value in values] == expected


def test_an_exception_names_the_rule_that_raised_it():
    second = "(Add x (K [c])) && 8/c > 1 => x"
    _, _, rewriters = compiled(f"(Add x (K [c])) && 8/(c+1) > 99 => x\n{second}")
    make = builder()
    with pytest.raises(RuleError) as raised:
        rewriters["Add"](make("Add", make("K"), make("Un", make("K"))), None)
    assert str(raised.value).endswith(f"in the rule {second}")
    assert isinstance(raised.value.__cause__, ZeroDivisionError)

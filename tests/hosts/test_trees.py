"""The binding of `ast` that docs/hosts.md shows, and trees of other shapes."""

import ast
import collections
import importlib
import random
import subprocess
import sys

import pytest

import dslc
from tests import support


def rewritten(source, rules=None):
    path = None if rules else "simplify.rules"
    simplify = dslc.compile_rules(path, "python", text=rules)
    return ast.unparse(simplify(ast.parse(source)))


def test_the_binding_is_short(python_project):
    assert len((python_project / "pyast.py").read_text("utf-8").splitlines()) < 60


@pytest.mark.parametrize(
    "before, after",
    [
        ("[a] == b", "b == [a]"),
        ("f(1 + 2, k=[x * 0 for x in 2 * y])", "f(3, k=[0 for x in y + y])"),
        ("(1 + 1) * (2 + 1)", "6"),
        ("True + 1", "True + 1"),  # a bool is no `int64`
        ("1.0 - 1", "1.0 - 1"),
        ("1.0 - 1.0", "0"),
        ("(a + f()) * 0", "(a + f()) * 0"),
        ("a.b - a.b", "a.b - a.b"),
    ],
)
def test_rewrites(python_project, before, after):
    assert rewritten(before) == after


def test_effects_may_stay_in_their_order(python_project):
    rules = "(Sub (Sub x y) z) => (Sub x (Add y z))"
    assert rewritten("f() - a - g()", rules) == "f() - (a + g())"


def test_a_refused_rule_lets_the_next_one_fire(python_project):
    rules = "(Sub x y) && x.Op != Int => (Add y x)\n(Sub x y) => (Mul x y)"
    assert rewritten("(a - b, f() - g())", rules) == "(b + a, f() * g())"


def test_random_programs_keep_their_values_and_calls(python_project):
    rng = random.Random(0)
    simplify = dslc.compile_rules("simplify.rules", "python")

    def expression(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(["a", "a", "0", "2", "1", "f(1)", "f(2)", "(a := a + 1)"])
        x = expression(depth - 1)
        y = x if rng.random() < 0.2 else expression(depth - 1)
        return (
            f"([{x}] == {y})"
            if rng.random() < 0.2
            else f"({x} {rng.choice('+-*')} {y})"
        )

    def run(tree):
        calls = []
        names = {"a": 5, "f": lambda n: calls.append(n) or len(calls)}
        return eval(compile(tree, "", "eval"), names), calls

    changed = 0
    for _ in range(300):
        text = expression(3)
        old, new = ast.parse(text, mode="eval"), simplify(ast.parse(text, mode="eval"))
        assert run(new) == run(old), text
        assert ast.dump(simplify(ast.parse(ast.unparse(new), mode="eval"))) == ast.dump(
            new
        )
        nodes = [id(n) for n in ast.walk(new) if isinstance(n, ast.expr)]
        assert len(nodes) == len(set(nodes))
        changed += ast.dump(old) != ast.dump(new)
    assert changed > 50


def test_a_deep_tree_and_a_new_root(python_project):
    tree = ast.Constant(0)
    for _ in range(5000):
        tree = ast.BinOp(tree, ast.Add(), ast.Constant(1))
    assert dslc.compile_rules("simplify.rules", "python")(tree).value == 5000


def test_a_refusal_does_not_walk_the_whole_subtree(python_project, monkeypatch):
    simplify = dslc.compile_rules("simplify.rules", "python")
    host, asked = simplify.target.host, []
    operands = host.operands
    monkeypatch.setattr(host, "operands", lambda n: asked.append(n) or operands(n))
    source = "f()" + " * 0" * 150
    assert ast.unparse(simplify(ast.parse(source))) == source
    assert len(asked) < 40 * 150


def test_a_loop_names_its_rules(python_project):
    rules = "(Int [1]) => (Int [2])\n(Sub x y) => (Add x y)\n(Add x y) => (Sub x y)"
    with pytest.raises(dslc.RewriteLoop) as caught:
        rewritten("a - 1", rules)
    assert set(caught.value.rules) == set(rules.splitlines()[1:])


@pytest.mark.parametrize("rule", ["(Sub x y) && x.ID < y.ID => y", "(Phi x _) => x"])
def test_what_a_host_lacks_is_refused(python_project, rule):
    with pytest.raises(dslc.CompileError, match="runs on a host"):
        rewritten("a", rule)


def test_generated_files_and_a_target_that_extends_another(python_project):
    with (python_project / "targets.toml").open("a") as file:
        file.write('[more]\nextends = "python"\npasses.late = ["more.rules"]\n')
    (python_project / "more.rules").write_text("(Add x x) => (Sub x (Int [7]))\n")
    assert support.dslc("gen").returncode == 0
    program = "import ast, generated.more as m\n"
    program += "print(ast.unparse(m.load().optimize(ast.parse('2 * a'))))"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"a - 7\n"


def test_a_binding_that_is_missing(python_project):
    (python_project / "pyast.py").unlink()
    assert support.dslc("gen").returncode == 0
    with pytest.raises(dslc.DslcError, match="cannot load the host `pyast:Python`"):
        rewritten("a")


FROZEN = """
from dataclasses import dataclass
from dslc.hosts import TreeHost

@dataclass(frozen=True, slots=True)
class Term:
    head: str
    args: tuple = ()

class Terms(TreeHost):
    node, short_circuits = Term, {"And"}
    def name(self, node): return node.head
    def operands(self, node): return node.args
    def has_effect(self, node): return node.head == "call"
    def build(self, name, operands, *_): return Term(name, tuple(operands))
"""


def test_frozen_nodes_shared_subtrees_and_short_circuits(project):
    project(
        {
            "terms.py": FROZEN,
            "targets.toml": '[terms]\nhost = "terms:Terms"\nops = ["t.ops"]\n',
            "t.ops": "op ((And|Both) x:bool y:bool) bool\n",
        }
    )
    term = importlib.import_module("terms").Term
    rewrite = dslc.compile_rules(text="(And x y) => (Both x y)", target="terms")
    a, call = term("a"), term("call")
    shared, lazy = term("And", (call, a)), term("And", (a, call))
    both = term("Both", (call, a))
    assert rewrite(term("all", (shared, lazy, shared))).args == (both, lazy, both)
    assert lazy.head == "And"


MIXED = """
class Leaf: __slots__ = ()

class Mixed(Terms):
    node = Term, Leaf, int
    def name(self, node): return getattr(node, "head", None)
    def has_effect(self, node): return self.name(node) in ("call", "Log")
"""


@pytest.fixture
def terms(project):
    project(
        {
            "terms.py": FROZEN + MIXED,
            "targets.toml": '[terms]\nhost = "terms:Mixed"\nops = ["t.ops"]\n',
            "t.ops": "type T\nop (Both x:T y:T) T\nop (call x:T) T\nop (Log x:T) T effect\n",
        }
    )
    return importlib.import_module("terms")


def fires(rule, tree):
    return dslc.compile_rules(text=rule, target="terms")(tree) is not tree


def test_leaves_of_any_class_are_told_apart(terms):
    class Slot(terms.Leaf):
        __slots__ = "__name"

        def __init__(self, name):
            self.__name = name

    class Loose(terms.Leaf):
        def __init__(self, name):
            setattr(self, f"is{name}", 0)

    class Named(collections.namedtuple("Named", "name"), terms.Leaf):
        pass

    for make in int, Slot, Loose, Named:
        for other in 1, 2:
            tree = terms.Term("Both", (make(1), make(other)))
            assert fires("(Both x x) => x", tree) == (other == 1), make


def test_an_effect_that_only_the_binding_knows_is_kept(terms):
    for head in "call", "Both":
        inner = terms.Term(head, (1,) if head == "call" else (1, 2))
        tree = terms.Term("Both", (inner, 3))
        assert fires("(Both _ y) => y", tree) == (head == "Both")


def test_no_operand_moves_past_the_root_s_own_effect(terms):
    tree = terms.Term("Log", (terms.Term("Both", (1, 2)),))
    assert not fires("(Log (Both x y)) => (Both (Log x) y)", tree)
    acting = terms.Term("Log", (terms.Term("Both", (1, terms.Term("call", (2,)))),))
    assert not fires("(Log (Both x y)) => (Both (Log x) y)", acting)
    assert fires("(Log (Both x y)) => (Both y (Log x))", tree)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("def build", "def make", r"pyast.py:8: `Python` lacks the method `build`"),
        ('attributes["n"]', 'attributes["m"]', r"pyast.py:\d+: `Python.build` raised KeyError: 'm'"),
        ("return ast.copy_location", "ast.copy_location", r"`Python.build` gave None for `Int`"),
        ("else {}", "else None", r"pyast.py:8: .* what `Python` gave: .*not a mapping"),
        ("ast.unparse(tree)", "tre", r"`Python.write` raised NameError"),
        ("node = ast.AST", "pass", r"its `node` is \(\)"),
    ],
)  # fmt: skip
def test_a_mistake_in_a_binding_has_a_place_and_a_cause(
    python_project, old, new, message
):
    path = python_project / "pyast.py"
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    simplify = dslc.compile_rules("simplify.rules", "python")
    with pytest.raises(dslc.DslcError, match=message):
        simplify.target.host.write(simplify(ast.parse("1 + 2")))


def test_an_observer_s_error_is_not_the_binding_s(python_project):
    simplify = dslc.compile_rules("simplify.rules", "python")
    with pytest.raises(ZeroDivisionError):
        simplify(ast.parse("1 + 2"), on_rule=lambda _: 1 / 0)

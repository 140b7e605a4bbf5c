"""Helpers, constants and ops are read from the Go tree."""

import random
import re
import subprocess

import pytest

from dslc.errors import CompileError, DslcError, InvariantError, Panic
from dslc.go.model import model_for
from dslc.go.selection import select_go
from dslc.go.tree.expressions import Untranslatable
from dslc.go.tree.package import Package
from dslc.go.tree.syntax import text
from dslc.model import types
from dslc.model.expressions import Call, Var
from dslc.project.live import LiveTarget
from tests.go.trees import SSA, append, copy_tree, edit, judge
from tests.support import dslc

# Each statement that is translated, written here.
SAMPLES = """
const (
	sampleA = iota * 3
	sampleB
	sampleC int64 = 1 << (iota + 4)
)

type samplePair struct{ low, high uint16 }
type sampleWide interface{ ~int32 | int64 }

func (p samplePair) sampleSum() (n int64) { n = int64(p.low); n += int64(p.high); return }
func sampleHalf[T sampleWide](x T) T      { return x / T(2) }
func sampleRecord(x uint32) int64 {
	p := samplePair{high: uint16(x >> 16)}
	if x&1 == 0 {
		p.low = uint16(x)
	}
	return p.sampleSum() + sampleHalf(int64(x)) + sampleB + sampleC
}
func sampleShadow(x, y int64) int64 {
	if x := x + 1; x > y {
		y := x * 2
		x, y = y, x
		_ = y
	} else if y < 0 {
		y--
	}
	x, y = y, x
	return x - 2*y
}
func sampleSwitch(x uint8) (a, b int32) {
	switch n := x % 5; n {
	default:
		a = 7
		fallthrough
	case 1, 2:
		b++
	case 3:
		if x > 100 {
			break
		}
		a, b = 1, 2
	}
	return b, a
}
func sampleLoop(x uint64) int {
	n := 0
	for i := range 64 {
		if x>>i&1 != 0 {
			n++
		}
	}
	for i := 0; i < 4; i++ {
		if x>>(8*i)&1 == 0 {
			continue
		}
		if x>>(8*i)&6 == 6 {
			break
		}
		n += i
	}
	return n
}
func samplePanic(x int16) int16 {
	var a, b int16
	if x%3 == 0 {
		panic("no")
	}
	a = 100 / (x & 5)
	return max(a, b) << (x >> 12)
}
"""


@pytest.fixture
def ssa(go, tmp_path):
    return copy_tree(go, tmp_path)


def verdicts(ssa, stem, rules, *extra):
    errors, outcomes = judge(ssa / "_gen", stem, rules, *extra)
    return errors + [outcome.verdict for outcome in outcomes]


def inputs(helper, count=60):
    chance = random.Random(helper.name)

    def one(of):
        if of is types.BOOL:
            return chance.random() < 0.5
        run = (1 << chance.randrange(65)) - 1 << chance.randrange(40)
        n = chance.choice(
            [chance.randrange(-2, 66), chance.getrandbits(64), run, run + 1, 32, 64]
        )
        return (n - of.min) % (1 << of.bits) + of.min

    return [[one(p.type) for p in helper.params] for _ in range(count)]


def takes_numbers(helper):
    """Whether it takes integers or bools, and gives those or records of them."""

    def is_other(of):
        plain = types.IntType, types.RecordType, types.TupleType
        return not (isinstance(of, plain) or of is types.BOOL)

    given = [p.type for p in helper.params]
    numbers = all(isinstance(of, types.IntType) or of is types.BOOL for of in given)
    is_pure = "option" not in helper.traits
    return (
        given
        and numbers
        and is_pure
        and not types.contains(helper.result.type, is_other)
    )


def on_numbers(model):
    for name, (declared, *_) in list(model.library.package.functions.items()):
        try:
            model.library.load_function(name)
        except Untranslatable:
            continue
        for helper in model.target.scope.helpers[name]:
            if takes_numbers(helper):
                yield helper, declared


def answer(live, helper, args):
    variables = tuple(Var(p.type, f"a{i}") for i, p in enumerate(helper.params))
    try:
        found = live.evaluate(
            Call(helper.result.type, helper, variables),
            {v.name: a for v, a in zip(variables, args, strict=True)},
        )
    except (Panic, InvariantError, ZeroDivisionError, ValueError):
        return ["panic"]
    return [str(x).lower() for x in (found if isinstance(found, tuple) else [found])]


def test_translations_and_models_agree_with_compiled_go(ssa, tmp_path):
    append(ssa / "rewrite.go", SAMPLES)
    package = Package(ssa)
    model = model_for("generic", package)
    chosen = [
        (h, d)
        for h, d in on_numbers(model)
        if d.file.source.name.endswith(("rewrite.go", "magic.go"))
    ]
    names = {helper.name for helper, _ in chosen}
    assert len(names) > 100
    assert names >= {
        "umagic",
        "umagic64",
        "isARMImmRot",
        "subFlags32",
        "sampleLoop",
        "sampleSwitch",
    }

    # The program is made of the tree's own declarations, as far as these reach them.
    reached = [declared for _, declared in chosen]
    reached = list(dict.fromkeys(reached))
    for declared in reached:
        for word in set(
            re.findall(r"\w+", re.sub(r'//.*|".*"', "", text(declared.node)))
        ):
            loaded = word in model.target.scope.helpers
            named = [*package.functions.get(word, ())] * loaded
            if (
                word in package.types
                and word in text(declared.node)
                and word in model.library._types
            ):
                named.append(package.types[word])
            named += [
                m
                for m in package.methods.get(word, ())
                if loaded and "*" not in text(m.node.children[1])
            ]
            reached += [each for each in named if each not in reached]
    code = ["type " * d.node.type.startswith("type") + text(d.node) for d in reached]
    live, calls, wanted = LiveTarget(model.target), [], []
    for helper, declared in chosen:
        is_generic = declared.node.child_by_field_name("type_parameters")
        function = helper.name + (f"[{helper.params[0].type}]" if is_generic else "")
        for args in inputs(helper):
            call = f"{function}({', '.join(str(a).lower() for a in args)})"
            if helper.name in ("umagic", "smagic"):
                args[0] = 8 << args[0] % 4  # a width
                call = f"{function}({args[0]}, {args[1]})"
            found = answer(live, helper, args)
            # Their models refuse more inputs than Go's code does.
            if not (found == ["panic"] and re.search("magic|bitsAdd", helper.name)):
                calls.append(call)
                wanted.append((call, found))
    lines = "\n".join(
        f"func() {{ defer show(); fmt.Println({call}) }}," for call in calls
    )
    (tmp_path / "main.go").write_text(
        'package main\nimport ("fmt"; "math/big"; "math/bits")\n'
        + SAMPLES.partition("type")[0]
        + re.search("type sampleWide.*\n", SAMPLES)[0]
        + "\n".join(code)
        + '\nfunc show() { if recover() != nil { fmt.Println("panic") } }\n'
        + f"func main() {{ for _, f := range []func(){{\n{lines}\n}} {{ f() }} }}\n"
    )
    done = subprocess.run(
        ["go", "run", "-gcflags=-N -l", "main.go"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stderr == ""
    printed = [line.strip("{}").split() for line in done.stdout.splitlines()]
    assert [
        pair for pair, real in zip(wanted, printed, strict=True) if pair[1] != real
    ] == []


SHIFT = "(MUL x (MOVDconst [c])) && isPowerOfTwo(c) => (SLLconst [log64(c)] x)"


def test_a_broken_helper_refutes_its_rules_and_no_meaning(ssa):
    narrow = "(MOVWreg (MOVDconst [c])) && is32Bit(c) => (MOVDconst [c])"
    assert verdicts(ssa, "ARM64", f"{SHIFT}\n{narrow}") == ["proved"] * 2
    edit(ssa / "rewrite.go", "bits.Len64(n)) - 1", "bits.Len64(n)) - 2")
    edit(ssa / "rewrite.go", "n == int64(int32(n))", "n == int64(uint32(n))")
    assert verdicts(ssa, "ARM64", f"{SHIFT}\n{narrow}") == ["refuted"] * 2


def test_a_new_helper_and_a_new_op(ssa):
    (ssa / "mine.go").write_text(
        "\ufeffpackage ssa\r\nconst few = 3 // ∞\r\nfunc isFew(c int64) bool { return uint64(c) < few }\r\n",
        "utf-8",
        newline="",
    )
    entry = '{name: "TWICE", argLength: 1, reg: gp11, aux: "Int32"},\n{name: "ADD", '
    edit(ssa / "_gen/ARM64Ops.go", '{name: "ADD", ', entry)
    rules = """
        (ANDconst [3] (MOVDconst [c])) && isFew(c) => (MOVDconst [c])
        (ANDconst [1] (MOVDconst [c])) && isFew(c) => (MOVDconst [c])
        (ADD x x) => (TWICE [0] x)
        (SLLconst [1] x) => (TWICE [1] x)
    """
    assert verdicts(ssa, "ARM64", rules) == [
        "proved",
        "refuted",
        "unsupported",
        "unsupported",
    ]
    (meaning := ssa / "mine.ops").write_text(
        "op (TWICE [c:int32] x:reg) reg = 2*x + uint64(c)"
    )
    assert verdicts(ssa, "ARM64", rules, meaning)[2:] == ["proved", "refuted"]
    mistakes = """
        (ADD x x) => (TWICE x x)
        (ADDconst [c] x) => (TWICE [c] x)
        (FADDD x x) => (TWICE x)
        (TWICE (CMP x y)) => x
        (TWICE {s} x) => x
        (TWICE x) && isFew(x) => x
    """
    assert verdicts(ssa, "ARM64", mistakes) == [
        "arity",
        "aux-type",
        "width",
        "width",
        "aux-unexpected",
        "type",
    ]


def test_the_tables_say_which_ops_commute_and_which_models_fit(ssa):
    table = ssa / "_gen/ARM64Ops.go"
    edit(table, '"SUB", argLength: 2,', '"SUB", argLength: 2, commutative: true,')
    edit(table, '"MVN", argLength: 1', '"MVN", argLength: 2')
    _, (subtraction, changed, op) = judge(
        ssa, "ARM64", "(SUB x (MOVDconst [0])) => x\n(MVN x _) => x"
    )
    assert (subtraction.verdict, op.verdict) == ("unknown", "refuted")
    assert changed.changed == ("`MVN` takes 2 operands in this tree, unlike its model",)


def test_a_contract_is_tied_to_the_code_that_it_describes(ssa):
    rule = "(SubPtr p q) && disjoint(p, 1, q, 1) && isSamePtr(p, p) && config.PtrSize == 8 => (Sub64 p q)"
    edit(ssa / "rewrite.go", "func overlap(", "// More words.\nfunc  overlap(")
    assert verdicts(ssa, "generic", rule) == ["proved"]
    edit(ssa / "rewrite.go", "offset2+size2 > offset1", "offset2+size2 < offset1")
    done = dslc("verify", "--go", "--no-cache", ssa / "_gen/generic.rules")
    assert "changed: `disjoint` is not the code that its model describes" in done.stdout
    assert done.stdout.endswith("1 unsupported\n")


def test_every_model_in_use_has_a_digest(go):
    package = Package(go / SSA)
    for stem in ("generic", "ARM64", "PPC64", "AMD64", "RISCV64"):
        library = model_for(stem, package).library
        for name in library._models.keys() & package.functions.keys():
            library.load_function(name)
        assert library.unpinned == set()


def test_upper_halves_count_only_in_a_release_that_counts_on_them(ssa):
    rule = "(MULW x (MOVDconst [1])) => x"
    assert verdicts(ssa, "ARM64", rule) == ["refuted"]
    code = ssa / "rewrite.go"
    code.write_text(
        re.sub(r"case OpARM64REV16W[^:]*:", "case OpInvalid:", code.read_text("utf-8")),
        "utf-8",
    )
    assert verdicts(ssa, "ARM64", rule) == ["proved"]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "rewrite.go",
            "return n > 0 && n&(n-1) == 0",
            "return n > 0 && n&)n",
            "this is not Go",
        ),
        (
            "rewrite.go",
            "return n > 0 && n&(n-1) == 0",
            "return m > 0",
            "nothing is named `m`",
        ),
        (
            "_gen/ARM64Ops.go",
            '"MUL", argLength: 2',
            '"MUL", argLength: two',
            "this is not a count",
        ),
    ],
)
def test_unreadable_source_is_located(ssa, file, old, new, message):
    edit(ssa / file, old, new)
    with pytest.raises(CompileError) as raised:
        judge(ssa, "ARM64", SHIFT)
    ((_, said, place, *_),) = raised.value.diagnostics
    assert (said, place.file) == (message, str(ssa / file))
    assert new in place.text


def test_a_draft_takes_the_tree_that_is_named(ssa, tmp_path_factory):
    edit(ssa / "rewrite.go", "bits.Len64(n)) - 1", "bits.Len64(n)) - 2")
    (draft := tmp_path_factory.mktemp("elsewhere") / "ARM64.rules").write_text(SHIFT)
    run = "verify", "--go", "--no-cache", draft
    assert dslc(*run).returncode == 0
    assert dslc(*run, "--goroot", ssa.parents[4]).returncode == 1
    with pytest.raises(DslcError, match="is no Go tree"):
        select_go([draft], None, draft.parent)

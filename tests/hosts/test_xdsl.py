"""Rules on xDSL's own objects."""

import importlib.util
import re
from textwrap import dedent

import pytest

import dslc
from tests import support

support.need(importlib.util.find_spec("xdsl"), "needs the extra `xdsl`")

from xdsl.context import Context  # noqa: E402
from xdsl.parser import Parser  # noqa: E402
from xdsl.passes import PassPipeline  # noqa: E402
from xdsl.pattern_rewriter import PatternRewriteWalker  # noqa: E402
from xdsl.universe import Universe  # noqa: E402

from benchmarks.peers import with_xdsl, workload  # noqa: E402
from dslc.diagnostics import Source  # noqa: E402
from dslc.hosts.xdsl.editor import XdslEditor  # noqa: E402
from dslc.hosts.xdsl.passes import module_pass, rewrite_pattern  # noqa: E402
from dslc.project.analysis import analyze_source, bundled  # noqa: E402
from dslc.verify.firing import fire  # noqa: E402
from tests.hosts.xdsl_links import check_uses  # noqa: E402

ARITH = dslc.load_target("arith")
ZEROS = """
(arith.addi x (arith.constant [0])) => x
(arith.subi x x) => (arith.constant [0])
"""
WORKLOAD = support.ROOT / "benchmarks/hosts/workload.rules"


def parse(text):
    context = Context(allow_unregistered=True)
    for name, factory in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, factory)
    module = Parser(context, dedent(text)).parse_module()
    module.verify()
    return module


def function(body, of="i32", gives=None):
    return f"func.func @f(%x: {of}, %y: {of}) -> ({gives or of}) {{\n{body}\n}}"


def check_links(module):
    check_uses(module)
    assert str(parse(str(module))) == str(module)


def rewritten(rules, text, target="arith"):
    module = parse(text)
    dslc.compile_rules(text=rules, target=target)(module)
    check_links(module)
    return str(module)


def test_nested_regions_and_block_arguments():
    body = """
        %r = scf.for %i = %x to %y step %y iter_args(%a = %x) -> (index) {
          %zero = arith.subi %i, %i : index
          %sum = arith.addi %zero, %a : index
          scf.yield %sum : index
        }
        func.return %r : index"""
    after = rewritten(ZEROS, function(body, "index"))
    assert "arith." not in after and "scf.yield %a" in after


@pytest.mark.parametrize("of", ["vector<4xi32>", "tensor<2xi8>", "i128"])
def test_no_scalar_is_built_for_another_type(of):
    text = function(f"%r = arith.subi %x, %x : {of}\nfunc.return %r : {of}", of)
    assert rewritten(ZEROS, text) == str(parse(text))


def test_what_no_declaration_describes_is_left_alone():
    body = """
        %unused = arith.muli %x, %y : i32
        %marked = arith.subi %x, %x {keep} : i32
        %other = "mine.op"(%marked) : (i32) -> i32
        %zero = arith.subi %other, %other : i32
        func.return %zero : i32"""
    after = rewritten(ZEROS, function(body))
    assert re.findall(r"%(\w+) =", after) == ["unused", "marked", "other", "zero"]
    assert "%zero = arith.constant 0 : i32" in after and "{keep}" in after


def test_a_replacement_has_its_root_s_location():
    module = parse(
        function('%r = arith.subi %x, %x : i32 loc("a.c":3:4)\nfunc.return %r : i32')
    )
    dslc.compile_rules(text=ZEROS, target="arith")(module)
    assert (
        '%r = arith.constant 0 : i32 loc("a.c":3:4)'
        in ARITH.host.write(module).decode()
    )


@pytest.mark.parametrize(
    "rule, before, after",
    [
        ("(arith.subi {nsw: true} x y) => (arith.muli {nuw: true} x y)",
         "arith.subi %x, %y overflow<nsw> : i32", "arith.muli %x, %y overflow<nuw> : i32"),
        ("(arith.subi {nsw: true} x _) => x", "arith.subi %x, %y : i32", "arith.subi %x, %y : i32"),
        ("(arith.subi _ _) => (arith.constant [255])", "arith.subi %x, %y : i8", "arith.constant -1 : i8"),
        ("(arith.subi _ _) => (arith.constant [1])", "arith.subi %x, %y : i1", "arith.constant true"),
        ("(arith.subf {nnan: true} x y) => (arith.addf {nsz: true} x y)",
         "arith.subf %x, %y fastmath<fast> : f32", "arith.addf %x, %y fastmath<nsz> : f32"),
        ("(arith.subf _ _) => (arith.constant.float [-0.0])",
         "arith.subf %x, %y : bf16", "arith.constant -0.000000e+00 : bf16"),
    ],
)  # fmt: skip
def test_attributes(rule, before, after):
    of = before.split()[-1]
    assert f"%r = {after}\n" in rewritten(
        rule, function(f"%r = {before}\nfunc.return %r : {of}", of)
    )


@pytest.mark.parametrize(
    "op, of, old, new", [("cmpi", "i7", "sgt", "ule"), ("cmpf", "f64", "false", "uno")]
)
def test_predicates(op, of, old, new):
    rule = f"(arith.{op} {{predicate: {old}}} x y) => (arith.{op} {{predicate: {new}}} y x)"
    text = function(
        f"%r = arith.{op} {old}, %x, %y : {of}\nfunc.return %r : i1", of, "i1"
    )
    assert f"arith.{op} {new}, %y, %x" in rewritten(rule, text)


def test_integer_and_float_constants_in_one_place():
    rules = """
        (arith.select _ (arith.constant [1]) y) => y
        (arith.select _ (arith.constant.float [1.5]) y) => y"""
    for number, of in ("1", "i32"), ("1.5", "f32"):
        body = f"""
            %c = "test.op"() : () -> i1
            %k = arith.constant {number} : {of}
            %r = arith.select %c, %k, %y : {of}
            func.return %r : {of}"""
        assert "arith." not in rewritten(dedent(rules), function(body, of))


EXTENDED = function(
    "%low, %high = arith.mului_extended %x, %y : i32\nfunc.return %low, %high : i32, i32",
    gives="i32, i32",
)


@pytest.mark.parametrize(
    "rule, ops",
    [
        ("(Select0 (arith.mului_extended x y)) => (arith.muli x y)", ["muli", "mului_extended"]),
        ("(Select(0|1) (arith.mului_extended x _)) => x", []),
        ("(arith.mului_extended x y) => (arith.mulsi_extended x y)", ["mulsi_extended"]),
        ("(arith.mului_extended x y) => (MakeTuple (arith.muli <x.Type> x y) y)", ["muli"]),
        ("(arith.mului_extended x y) => (arith.mulsi_extended x y)\n"
         "(Select(0|1) (arith.mulsi_extended x _)) => x", []),
    ],
)  # fmt: skip
def test_several_results(rule, ops):
    assert re.findall(r"arith\.(\w+)", rewritten(rule, EXTENDED)) == ops


def test_blocks_in_the_reverse_of_their_order():
    count = 500
    blocks = [f"^b{count}:\nfunc.return %v{count - 1} : i32"]
    for i in reversed(range(1, count)):
        blocks.append(
            f"^b{i}:\n%v{i} = arith.addi %v{i - 1}, %v{i - 1} : i32\ncf.br ^b{i + 1}"
        )
    blocks.append("^b0:\n%v0 = arith.subi %x, %x : i32\ncf.br ^b1")
    module = parse(function("\n".join(["cf.br ^b0", *blocks])))
    dslc.compile_rules(text=ZEROS, target="arith")(module)
    assert re.findall(r"arith\.(\w+)", str(module)) == ["constant"]


def test_a_value_that_is_its_own_operand():
    text = '%z = arith.constant 0 : i8\n%a = arith.addi %a, %z : i8\n"test.op"(%a) : (i8) -> ()'
    assert rewritten(ZEROS, text) == str(parse(text))


@pytest.mark.parametrize("test", ["m.Uses == 1", "isAlone(m)", "isAlone(y)"])
def test_a_use_that_goes_later_lets_an_earlier_rule_fire(test):
    rules = f"""
func isAlone(x Value) bool = x.Uses <= 1
(arith.andi! m:(arith.muli x _) y) && {test} => x{ZEROS}"""
    body = """
        %m = arith.muli %x, %x : i32
        %a = arith.andi %m, %y : i32
        %n = arith.ori %m, %y : i32
        %z = arith.subi %n, %n : i32
        %r = arith.addi %a, %z : i32
        func.return %r : i32"""
    assert "arith." not in rewritten(rules, function(body))


def test_a_loop_is_stopped_and_leaves_a_valid_module():
    module = parse(function("%r = arith.addi %x, %y : i32\nfunc.return %r : i32"))
    rule = "(arith.addi x y) => (arith.addi y x)"
    with pytest.raises(dslc.RewriteLoop) as caught:
        dslc.compile_rules(text=rule, target="arith")(module)
    assert caught.value.rules == (rule,)
    check_links(module)


def in_walker(rules):
    return PatternRewriteWalker(rewrite_pattern(rules)).rewrite_module


def as_pass(rules):
    return lambda module: PassPipeline((module_pass(rules)(),)).apply(Context(), module)


@pytest.mark.parametrize("driver", [lambda rules: rules, in_walker, as_pass])
def test_random_graphs_reach_the_fixpoint_with_their_values(driver):
    rewrite = driver(dslc.compile_rules(WORKLOAD, "arith"))
    for seed in range(3):
        graph = workload.generate(400, seed)
        rewrite(module := with_xdsl.build(graph))
        check_links(module)
        after = with_xdsl.export(module)
        workload.check(graph, after)
        live = sum(node.op not in ("arg", "ret") for node in after)
        assert sum(op.name.startswith("arith.") for op in module.walk()) == live


def test_cleanups():
    body = """
        %dead = arith.muli %x, %x : i32
        %a = arith.addi %x, %y : i32
        %b = arith.addi %y, %x : i32
        %c = arith.addi %x, %y overflow<nsw> : i32
        %r = "test.op"(%a, %b, %c) : (i32, i32, i32) -> i32
        func.return %r : i32"""
    module = ARITH.optimize(parse(function(body)), ["cse", "deadcode"])
    check_links(module)
    assert "(%a, %a, %c)" in str(module) and "dead" not in str(module)


def test_xdsl_s_own_files():
    paths = sorted(support.shared("arith/xdsl").glob("*.mlir"))
    rules = dslc.compile_rules(WORKLOAD, "arith")
    quiet = 0
    for path in paths:
        for rewrite in (ARITH.optimize, rules):
            module, fired = ARITH.read(path), []
            before = ARITH.host.write(module)
            rewrite(module, on_rule=fired.append)
            module.verify()
            assert fired or ARITH.host.write(module) == before
            quiet += not fired
    assert 0 < quiet < 2 * len(paths)


def test_another_ir_is_refused():
    with pytest.raises(dslc.DslcError, match="expected an xDSL operation"):
        ARITH.optimize("module", ["cse"])


def test_the_tools_use_the_file_s_names(tmp_path):
    body = "%7 = arith.subi %x, %x : i32\n%9 = arith.addi %y, %7 : i32\nfunc.return %9 : i32"
    (tmp_path / "f.mlir").write_text(f"\ufeff{function(body)}", "utf-8", newline="\r\n")
    (tmp_path / "z.rules").write_text(ZEROS)
    (tmp_path / "bad.mlir").write_text("%0 = arith.addi %1")

    def run(command, *args):
        done = support.dslc(
            command, "--target", "arith", "--rules", "z.rules", *args, cwd=tmp_path
        )
        return done.stdout + done.stderr

    trace = run("opt", "--trace", "--check", "f.mlir")
    assert (
        "  - %7 = arith.subi %x, %x : i32\n  + %7 = arith.constant 0 : i32\n" in trace
    )
    assert "func.return %y" in trace
    assert "%y takes its place in `z`" in run("explain", "f.mlir", "@f:%9")
    assert "arith cannot read bad.mlir: bad.mlir:1:" in run("opt", "bad.mlir")


def test_a_missing_package_names_the_extra(tmp_path):
    (tmp_path / "xdsl.py").write_text(
        "raise ModuleNotFoundError(\"No module named 'xdsl'\")"
    )
    (tmp_path / "z.rules").write_text(ZEROS)
    done = support.dslc("opt", "--target", "arith", "f.mlir", cwd=tmp_path)
    assert done.returncode == 2 and "pip install 'xdsl==0.75.*'" in done.stderr
    for command in ("check", "verify"):
        assert (
            support.dslc(
                command, "--target", "arith", "z.rules", cwd=tmp_path
            ).returncode
            == 0
        )


def test_a_table_from_dialects(project):
    folder = project({"targets.toml": '[m]\nhost = "xdsl"\nops = ["m.ops"]\n'})
    done = support.dslc(
        "ops", "--host", "xdsl", "arith", "math", "vector", "-o", "m.ops"
    )
    assert done.returncode == 0, done.stderr
    assert "is left out" not in (folder / "m.ops").read_text()
    assert (
        "m.ops exists"
        in support.dslc("ops", "--host", "xdsl", "math", "-o", "m.ops").stderr
    )
    rules = "(math.absf (arith.negf x)) => (math.absf x)\n(vector.broadcast x) => x"
    body = """
        %n = arith.negf %x : f32
        %a = math.absf %n : f32
        %v = vector.broadcast %a : f32 to vector<2xf32>
        %r = vector.broadcast %v : vector<2xf32> to vector<2xf32>
        func.return %r : vector<2xf32>"""
    after = rewritten(rules, function(body, "f32", "vector<2xf32>"), "m")
    assert re.findall(r"= ([\w.]+) (%\w)", after) == [
        ("math.absf", "%x"),
        ("vector.broadcast", "%a"),
    ]


FIRED = [
    "(arith.subi (arith.addi x y) y) => x",
    "(arith.subi x (arith.constant [c])) => (arith.addi x (arith.constant [-c]))",
    "(arith.cmpi {predicate: sgt} x y) => (arith.cmpi {predicate: slt} y x)",
    "(Select0 (arith.addui_extended x y)) => (arith.addi x y)",
]


def faults_of_firing():
    rules, _ = analyze_source(
        Source.of("r", "\n".join(FIRED)), model := bundled("arith", False)
    )
    return [fire(model, rules, rule, 1_000_000).fault for rule in rules.rules]


def test_verify_fires_rules_on_xdsl(monkeypatch):
    assert faults_of_firing() == [""] * 4
    realize = XdslEditor.realize

    def off_by_one(self, new, *rest):
        new.auxint ^= 1
        return realize(self, new, *rest)

    monkeypatch.setattr(XdslEditor, "realize", off_by_one)
    assert faults_of_firing()[1] == "its generated code builds something else on xdsl"
    monkeypatch.setattr(XdslEditor, "_remove", lambda *_: 1 / 0)
    assert faults_of_firing() == ["its generated code fails on xdsl"] * 4


def test_nothing_is_remembered_past_a_user_s_edit():
    module = parse(
        function("%r = arith.subi %x, %x overflow<nsw> : i32\nfunc.return %r : i32")
    )
    rewrite = dslc.compile_rules(
        text="(arith.subi {nsw: false} x x) => x", target="arith"
    )
    assert "subi" in str(rewrite(module))
    op = next(op for op in module.walk() if op.name == "arith.subi")
    op.properties["overflowFlags"] = type(op.properties["overflowFlags"])("none")
    assert "subi" not in str(rewrite(module))


def test_a_property_is_asked_again_once_a_value_below_changes(project):
    facts = """
property one(x Value) (r bool)  depth 3  = false
fact one (arith.constant [1]) = true
fact one (arith.andi x y) = one(x) && one(y)
"""
    project(
        {"targets.toml": '[p]\nextends = "arith"\nops = ["p.ops"]\n', "p.ops": facts}
    )
    rules = """
(arith.muli! x y) && one(y) => x
(arith.ori! m:(arith.xori _ _) _) && m.Uses == 1 => (arith.constant [1])
(arith.subi x x) => (arith.constant [0])"""
    body = """
        %m = arith.xori %x, %y : i32
        %o = arith.ori %m, %y : i32
        %a = arith.andi %o, %o : i32
        %r = arith.muli %x, %a : i32
        %z = arith.subi %m, %m : i32
        func.return %r, %z : i32, i32"""
    assert "func.return %x, %z" in rewritten(
        rules, function(body, gives="i32, i32"), "p"
    )


def test_a_property_is_asked_again_after_a_pass_that_changed_nothing():
    asks = "(arith.muli! x y) && possible(y) == 0 => y"
    body = """
        %z = arith.subi %x, %x : i32
        %a = arith.andi %z, %y : i32
        %r = arith.muli %x, %a : i32
        func.return %r : i32"""
    passes = [dslc.compile_rules(text=t, target="arith") for t in (asks, asks + ZEROS)]
    assert "func.return %a" in str(ARITH.optimize(parse(function(body)), passes))


@pytest.mark.parametrize("seed", range(4))
def test_looking_only_at_what_changed_misses_nothing(seed):
    graph = workload.generate(1500, seed)
    for last in "simplify", "cse", "deadcode":
        steps = ["simplify", "cse", "deadcode"] * (seed % 2 + 1) + [last]
        module = ARITH.optimize(with_xdsl.build(graph), steps)
        before = str(module)
        assert str(ARITH.optimize(module, [last])) == before


def test_a_merge_lets_a_rule_fire_far_above_it_in_another_block():
    body = """
        %a = arith.muli %x, %y : i32
        %b = arith.muli %y, %x : i32
        %r = scf.execute_region -> i32 {
          %z = arith.subi %a, %b : i32
          %s = arith.addi %x, %z : i32
          %t = arith.ori %s, %y : i32
          %u = arith.ori %x, %y : i32
          %d = arith.subi %t, %u : i32
          scf.yield %d : i32
        }
        func.return %r : i32"""
    rules = dslc.compile_rules(text=ZEROS, target="arith")
    module = ARITH.optimize(parse(function(body)), [rules, "cse"] * 3)
    check_links(module)
    assert re.findall(r"arith\.(\w+)", str(module)) == ["constant"]


def test_a_rule_with_an_extern_is_tried_again_wherever_the_change_was(project):
    project(
        {
            "targets.toml": '[p]\nextends = "arith"\nops = ["p.ops"]\n',
            "p.ops": 'extern func isAlone(x Value) bool = "alone:is_alone"\n',
            "alone.py": "def is_alone(value):\n    return value.has_one_use()\n",
        }
    )
    body = """
        %a = arith.andi %x, %y : i32
        %z = arith.subi %x, %x : i32
        func.return %a, %z : i32, i32"""
    rules = "(arith.andi! x y) && isAlone(x) => y" + ZEROS
    assert "func.return %y" in rewritten(rules, function(body, gives="i32, i32"), "p")


def test_a_remembered_property_keeps_to_its_depth(project):
    facts = """
property height(x Value) (r int64)  depth 3  = 0
fact height (arith.andi x y) = max(height(x), height(y)) + 1
"""
    project(
        {"targets.toml": '[p]\nextends = "arith"\nops = ["p.ops"]\n', "p.ops": facts}
    )
    rules = "(arith.subi x _) => (arith.constant [resize(height(x))])"
    lines = [f"%a{i} = arith.andi %a{i - 1}, %y : i32" for i in range(2, 6)]
    for order in (1, 2, 3, 4, 5), (5, 4, 3, 2, 1), (2, 5, 1, 4, 3):
        asks = [f"%h{i} = arith.subi %a{i}, %y : i32" for i in order]
        keep = '"test.op"(%h1, %h2, %h3, %h4, %h5, %a5) : (i32, i32, i32, i32, i32, i32) -> ()'
        body = ["%a1 = arith.andi %x, %y : i32", *lines, *asks, keep]
        after = rewritten(
            rules, function("\n".join([*body, "func.return %x : i32"])), "p"
        )
        found = dict(re.findall(r"%h(\d) = arith.constant (\d)", after))
        assert found == {"1": "1", "2": "2", "3": "3", "4": "3", "5": "3"}


def test_what_was_unused_from_the_start_goes_after_a_sweep():
    dead = [f"%d{i} = arith.muli %d{i - 1}, %y : i32" for i in range(1, 200)]
    body = [
        "%d0 = arith.constant 7 : i32",
        *dead,
        "%l, %h = arith.mului_extended %x, %y : i32",
    ]
    module = parse(function("\n".join([*body, "func.return %x : i32"])))
    ARITH.optimize(module, [dslc.compile_rules(text=ZEROS, target="arith"), "deadcode"])
    check_links(module)
    assert "arith." not in str(module)


def test_an_operation_with_another_number_of_operands_is_left_alone():
    module = parse(function("%r = arith.subi %x, %x : i32\nfunc.return %r : i32"))
    op = next(op for op in module.walk() if op.name == "arith.subi")
    for count in 1, 3:
        op.operands = [op.operands[0]] * count
        ARITH.optimize(module)
        assert op.parent is not None


@pytest.mark.parametrize(
    "result",
    [
        "(Select0 (arith.addui_extended x y))",
        "(arith.bitcast <x.Type> (arith.subi x y))",
        "(comb.sub x y)",
    ],
)
def test_nothing_is_built_on_an_index_that_does_not_take_one(project, result):
    ops = "op (comb.sub x:T y:T) T  where T: anyint  = x - y\n"
    project({"targets.toml": '[p]\nextends = "arith"\nops = ["p.ops"]\n', "p.ops": ops})
    rule = f"(arith.addi x y) => {result}"
    for of in "i8", "index":
        text = function(f"%r = arith.addi %x, %y : {of}\nfunc.return %r : {of}", of)
        assert ("arith.addi" in rewritten(rule, text, "p")) == (of == "index")


@pytest.mark.parametrize(
    "bits, folds", [("0xffc00000", True), ("0x7fc00001", True), ("0x7f800001", False)]
)
def test_a_new_nan_has_the_bits_that_were_proved(bits, folds):
    rule = """(arith.bitcast <typ.Float32> (arith.constant <typ.Int32> [c]))
        => (arith.constant.float [float64(bitcast(float32, c))])"""
    body = f"""
        %c = arith.constant {bits} : i32
        %r = arith.bitcast %c : i32 to f32
        func.return %r : f32"""
    wanted = f"arith.constant {bits} : f32" if folds else "arith.bitcast"
    assert wanted in rewritten(rule, function(body, "f32"))


@pytest.mark.parametrize(
    "literal",
    [
        "dense<0xff800000> : vector<2xf32>",
        "dense<[0x7c00, 1.000000e+00]> : tensor<2xf16>",
        "dense<(0x7f800000,0xff800000)> : tensor<1xcomplex<f32>>",
        "dense<[0.000000e+00, -0.000000e+00]> : vector<2xf64>",
        pytest.param(f"dense<[{'true, ' * 127}false]> : vector<128xi1>", id="mask"),
        pytest.param(f"dense<[{'-5, ' * 127}1]> : vector<128xi24>", id="odd width"),
        "1.0000000000000001e-01 : f80",
    ],
)
def test_a_file_s_constants_are_kept(tmp_path, literal):
    (path := tmp_path / "f.mlir").write_text(f"%c = arith.constant {literal}")
    assert literal in ARITH.host.write(ARITH.read(path)).decode()


def test_a_mask_of_packed_bits_is_not_misread(tmp_path):
    (path := tmp_path / "f.mlir").write_text(
        '%c = arith.constant dense<"0x05"> : vector<3xi1>'
    )
    with pytest.raises(dslc.DslcError, match="packed bits"):
        ARITH.read(path)


def test_new_constants_have_their_own_types_and_properties():
    body = """
        %wide = arith.extsi %x : i32 to i64
        %a = arith.subi %x, %x : i32
        %b = arith.subi %y, %y : i32
        %c = arith.subi %wide, %wide : i64
        func.return %a, %b, %c : i32, i32, i64"""
    module = parse(function(body, gives="i32, i32, i64"))
    dslc.compile_rules(text=ZEROS, target="arith")(module)
    first, *others = (op for op in module.walk() if op.name == "arith.constant")
    first.properties.clear()
    assert [str(op.value) for op in others] == ["0 : i32", "0 : i64"]

"""How rules read and change an ONNX model."""

import numpy as np
import onnx
import onnx_ir as ir
import pytest

import dslc
from dslc.hosts.onnx import schemas
from tests.hosts.onnx_models import ops, parse, rewritten
from tests.support import ROOT, shared


@pytest.fixture
def rules(tmp_path):
    def compile_text(text):
        (tmp_path / "my.rules").write_text(text, "utf-8")
        return dslc.compile_rules(tmp_path / "my.rules", target="onnx")

    return compile_text


def fires(rewrite, proto):
    """Whether a rule fires, be it right or wrong."""
    fired = []
    rewrite(ir.from_proto(proto), fired.append)
    return bool(fired)


def test_the_shared_rules_compile_and_fire(rules):
    transposes = "t = Transpose<perm=[1,0]>(x) r = Transpose<perm=[1,0]>(t)"
    concats = "t = Concat<axis=0>(x, y) r = Concat<axis=0>(t, x)"
    bodies = [
        transposes,
        transposes,
        "t = Cast<to=10>(x) r = Cast<to=1>(t)",
        "c = Less(x, y) r = Where(c, x, x)",
        "t = MatMul(x, y) r = Add(x, t)",
        "t = Transpose(x) r = Gemm(t, y, x)",
        "t = Reshape(x, s) r = Reshape(t, s)",
        concats,
        "t = Relu(x) r = Relu(t)",
        "t = Relu(x) r = Transpose(t)",
        concats,
        "t = Neg(y) r = Add(t, x)",
    ]
    rows = shared("onnx/rules.tsv").read_text("utf-8").splitlines()[1:]
    for row, body in zip(rows, bodies, strict=True):
        truth, rule, _ = row.split("\t")
        for opset in (11, 20):
            head = "(float[2,2] x, float[2,2] y) => (float[n,m] r) <int64[2] s = {2,2}>"
            proto, rewrite = parse(f"{head} {{{body}}}", opset), rules(rule)
            if truth == "right":
                rewritten(rewrite, proto)
            assert fires(rewrite, proto), (rule, opset)


def test_the_committed_table_is_what_the_schemas_give():
    from dslc.tools.optables import op_table

    text = (ROOT / "rules/onnx/operators.ops").read_text("utf-8")
    names = text.split("`")[1].replace("//", "").split()[4:]
    assert op_table("onnx", names) == text


def test_every_operator_is_declared():
    declared = dslc.load_target("onnx").host.forms
    for schema in onnx.defs.get_all_schemas():
        assert schemas.qualified(schema.domain, schema.name) in declared


def test_a_version_with_other_attributes_or_inputs_is_accounted_for():
    """Whatever an older version has and the newest lacks is moved, or stops every rule."""
    dropped = set()
    for op_type, history in schemas.histories("").items():
        newest = schemas.declared("", op_type)
        for old in history:
            if version := schemas.version(op_type, old.since_version):
                gone = (
                    version.kinds.keys() - newest.attributes.keys() - {*version.moved}
                )
                dropped |= gone
                for name in version.kinds.keys() & newest.attributes.keys():
                    was, now = old.attributes[name], newest.attributes[name]
                    assert was.type == now.type, (op_type, name)
                    assert was.default_value == now.default_value, (op_type, name)
    assert dropped == {"consumed_inputs", "spatial"}


# ---- Opsets ----

SQUEEZES = """(match (Squeeze (Unsqueeze x p) q)) (cond ints(p) == [0] && ints(q) == [2])
              (result (Unsqueeze (Squeeze x (Constant {array([1])})) p))"""


@pytest.mark.parametrize("opset", [9, 11, 13, 21])
def test_an_attribute_that_became_an_input_is_an_operand_in_every_opset(rules, opset):
    old = "t = Unsqueeze<axes=[0]>(x) r = Squeeze<axes=[2]>(t)"
    new = "p = Constant<value_ints=[0]>() t = Unsqueeze(x, p) r = Squeeze(t, q)"
    head = "(float[2,1] x) => (float[1,2] r) <int64[1] q = {2}>"
    proto = parse(f"{head} {{{old if opset < 13 else new}}}", opset)
    assert ops(rewritten(rules(SQUEEZES), proto)) == "Squeeze Unsqueeze"


@pytest.mark.parametrize(
    "rule, body, since",
    [
        ("(match (Softmax x)) (result x)", "r = Softmax(x)", 13),
        ("(match (Add x _)) (result x)", "r = Add(x, x)", 7),
        ("(match (Relu x)) (result (Gelu x))", "r = Relu(x)", 20),
        ("(match (Relu x)) (result (Gemm x x))", "r = Relu(x)", 11),
        ("(match (Relu x)) (result (Reshape {allowzero: 1} x x))", "r = Relu(x)", 14),
        ("(match (Relu x)) (result (Squeeze x (Shape x)))", "r = Relu(x)", 13),
        ("(match (Relu x)) (result (Concat {axis: -1} x))", "r = Relu(x)", 11),
        ("(match (Relu x)) (result (Cast {to: BFLOAT16} x))", "r = Relu(x)", 13),
        ("(match (Abs _)) (cond false) (result (Absent))", "r = Abs(x)", None),
        ("(match (Abs x)) (result (Add (Absent) x))", "r = Abs(x)", None),
        ("(match (Abs x)) (result (ai.onnx.ml.Binarizer x))", "r = Abs(x)", None),
        ("(match (Abs x)) (result (Relu (Cast {to: INT32} x)))", "r = Abs(x)", 14),
        (
            '(match (Abs x)) (result (Pad {mode: "wrap"} x (Constant {array([0, 0])})))',
            "r = Abs(x)",
            19,
        ),
    ],
)
def test_a_rule_fires_only_in_the_opsets_that_have_its_ops(rules, rule, body, since):
    rewrite, text = rules(rule), f"(float[2] x) => (float[2] r) {{{body}}}"
    newest = schemas.NEWEST_OPSET
    firing = [n for n in range(6, 40) if fires(rewrite, parse(text, n))]
    assert firing == list(range(since or newest + 1, newest + 1))


def test_an_input_that_is_left_out_is_absent(rules):
    rewrite = rules("(match (Clip x (Absent) high)) (result (Min x high))")
    head = "(float[4] x) => (float[4] r) <float h = {0.5}>"
    for body, opset in ("r = Clip(x, , h)", 13), ("r = Clip<max=0.5>(x)", 10):
        assert ops(rewritten(rewrite, parse(f"{head} {{{body}}}", opset))) == "Min"
    assert not fires(rewrite, parse(f"{head} {{r = Clip(x, h, h)}}"))


def test_attributes_have_their_defaults(rules):
    rewrite = rules(
        """(match (Transpose {perm: [1, 0]} x)) (result (Einsum {equation: "ij->ji"} x))
           (match (Shape {start: 0, end: []} x)) (result (Shape {end: [rank(x)]} x))
           (match (LeakyRelu {alpha: k} x))
           (result (PRelu x (Constant {full([], float64(k), dtype(x))})))"""
    )
    text = """(float[2,3] x) => (float[3,2] r, int64[2] s)
              {t = Transpose(x) r = LeakyRelu(t) s = Shape(x)}"""
    result = rewritten(rewrite, parse(text))
    assert ops(result) == "Einsum PRelu Shape"
    assert [(a.name, a.i) for a in result.graph.node[-1].attribute] == [("end", 2)]


# ---- Several outputs ----


def test_an_optional_output_counts_only_if_it_is_used(rules):
    rewrite = rules("(match (Dropout x)) (result x)")
    body = "{t, mask = Dropout(x) r = Abs(t)}"
    unused = parse(f"(float[2] x) => (float[2] r) {body}")
    used = parse(f"(float[2] x) => (float[2] r, bool[2] mask) {body}")
    assert ops(rewritten(rewrite, unused)) == "Abs"
    assert ops(rewritten(rewrite, used)) == "Dropout Abs"


@pytest.mark.parametrize(
    "rule, expected",
    [
        (
            "(match (Split (Concat x y) _)) (result (MakeTuple x y))",
            "Identity Identity",
        ),
        (
            "(match (Split (Concat x y) _)) (result (MakeTuple (Max x) (Min y)))",
            "Max Min",
        ),
        (
            "(match (Select1 (Split (Concat _ y) _))) (result (Max y))",
            "Concat Max Split",
        ),
        (
            "(match (Select(0|1) (Split (Concat x y) _))) (result (Max $(x|y)))",
            "Max Max",
        ),
        ("(match (Split x _)) (result (Split {num_outputs: [2]} x))", "Concat Split"),
        (
            "(match (Select(0|1) (Split x _))) (result (Select$1 (Split {num_outputs: [2]} x)))",
            "Concat Split Split",
        ),
    ],
)
def test_an_op_with_several_outputs_is_a_tuple(rules, rule, expected):
    text = """(float[2] x, float[2] y) => (float[2] p, float[2] q) <int64[2] s = {2,2}>
              {t = Concat<axis=0>(x, y) p, q = Split(t, s)}"""
    assert ops(rewritten(rules(rule), parse(text))) == expected


# ---- Conditions ----


@pytest.mark.parametrize(
    "condition, holds",
    [
        ("rank(x) == 2 && size(x, -1) == 3 && shape(x)[1] == 3", True),
        ("size(x, 0) == size(y, 0) && sameShape(x, y)", True),
        ("dtype(x) == FLOAT && isFloat(y)", True),
        ("size(x, 0) == 1", False),
        ("size(x, 0) != 1", False),
        ("!(size(x, 0)+1 > 0)", False),
        ("shape(x) != [1, 3]", False),
        ("size(x, 5) != 1", False),
        ("size(x, 0) > 1 || rank(x) == 2", True),
        ("!(size(x, 0) > 1 || rank(x) == 3)", False),
        ("!isAll(x, 0)", False),
        ("!isConstant(x)", True),
    ],
)
def test_what_is_not_known_makes_a_test_false(rules, condition, holds):
    rewrite = rules(f"(match (Sub x y)) (cond {condition}) (result (Add x y))")
    text = "(float[n,3] x, float[n,3] y) => (float[n,3] r) {r = Sub(x, y)}"
    assert fires(rewrite, parse(text)) == holds


def test_sizes_without_names_are_not_the_same(rules):
    rewrite = rules("(match (Sub x y)) (cond sameShape(x, y)) (result x)")
    assert not fires(
        rewrite, parse("(float[?] x, float[?] y) => (float[?] r) {r = Sub(x, y)}")
    )


def test_an_unknown_size_in_a_result_stops_the_rule(rules):
    rewrite = rules("(match (Shape x)) (result (Constant {array(shape(x))}))")
    text = "(float[{},3] x) => (int64[2] r) {{r = Shape(x)}}"
    assert ops(rewritten(rewrite, parse(text.format(2)))) == ""
    assert ops(rewritten(rewrite, parse(text.format("n")))) == "Shape"


@pytest.mark.parametrize(
    "text, holds",
    [
        ("(float[2] x) => (float[2] r) <float c = {1}> {r = Mul(c, x)}", True),
        (
            "(float[2] x) => (float[2] r) <float[2] c = {1, 1.000001}> {r = Mul(x, c)}",
            True,
        ),
        (
            "(float[2] x) => (float[2] r) <float[2] c = {1, 1.001}> {r = Mul(x, c)}",
            False,
        ),
        (
            "(float[2] x) => (float[2] r) {c = Constant<value_float=1.0>() r = Mul(x, c)}",
            True,
        ),
        ("(float[2] x, float c = {1}) => (float[2] r) {r = Mul(x, c)}", False),
    ],
)
def test_constants_are_nodes_and_initializers_that_no_input_overrides(
    rules, text, holds
):
    for rule in (
        "(Mul x c)) (cond isNear(c, 1)",
        "(Mul x c:(Constant))) (cond isNear(c, 1)",
    ):
        assert fires(rules(f"(match {rule}) (result x)"), parse(text)) == holds


@pytest.mark.parametrize("ir_version, initializers", [(3, 0), (10, 1)])
def test_a_result_computes_a_constant(rules, ir_version, initializers):
    rewrite = rules("""(match (Mul (Mul x (Constant {p})) (Constant {q})))
           (result (Mul x (Constant {multiply(p, q)})))""")
    text = """(float[2] x) => (float[2] r) {
        p = Constant<value=float[2] {2, 3}>() q = Constant<value=float {5}>()
        t = Mul(x, p) r = Mul(q, t)}"""
    result = rewritten(rewrite, parse(text, 9, ir_version))
    assert (ops(result), len(result.graph.initializer)) == ("Mul", initializers)
    assert len(result.graph.node) == 2 - initializers


def test_a_new_inner_value_has_a_shape(rules):
    rewrite = rules("""(match (Abs (Neg x))) (result (Relu (Abs (Sum x))))
           (match (Relu t:(Abs _))) (cond shape(t) == [2]) (result t)""")
    proto = parse("(float[2] x) => (float[2] r) {t = Neg(x) r = Abs(t)}")
    assert ops(rewritten(rewrite, proto)) == "Sum Abs"


def test_weights_are_not_loaded_unless_a_rule_reads_them():
    weights = ir.ExternalTensor(
        "missing", 0, 16, ir.DataType.FLOAT, shape=ir.Shape([2, 2]), name="w"
    )
    text = """(float[2,2] x) => (float[2,2] r) <float[2,2] w = {1,2,3,4}>
              {t = Identity(x) u = MatMul(t, w) r = Add(u, w)}"""
    model = ir.from_proto(parse(text))
    model.graph.initializers["w"].const_value = weights
    dslc.load_target("onnx").optimize(model)
    assert model.graph.initializers["w"].const_value is weights


# ---- Outputs, subgraphs and functions ----

NO_NEGS = "(match (Neg (Neg x))) (result x)  \n(match (Identity x)) (result x)"


@pytest.mark.parametrize(
    "outputs, body, expected",
    [
        ("r", "a = Abs(x) t = Neg(a) r = Neg(t)", "Abs"),
        ("r", "t = Neg(x) r = Neg(t)", "Identity"),
        ("r", "r = Identity(x)", "Identity"),
        ("a r", "a = Abs(x) t = Neg(a) r = Neg(t)", "Abs Identity"),
        ("t r", "a = Abs(x) t = Neg(a) r = Neg(t)", "Abs Neg"),
        ("r r", "a = Abs(x) r = Identity(a)", "Abs"),
        ("r s", "a = Abs(x) r = Identity(a) s = Identity(a)", "Abs Identity"),
    ],
)
def test_outputs_keep_their_names(rules, outputs, body, expected):
    listed = ", ".join(f"float[2] {name}" for name in outputs.split())
    proto = parse(f"(float[2] x) => ({listed}) {{{body}}}")
    assert ops(rewritten(rules(NO_NEGS), proto)) == expected


def test_subgraphs_are_rewritten_and_keep_outer_values_alive(rules):
    text = """(float[2] x, bool c) => (float[2] r, float[2] s) {
        a = Abs(x) n = Neg(a)
        r = If(c) <then_branch = yes () => (float[2] s) {s = Neg(n)},
                   else_branch = no () => (float[2] e) {i = Identity(n) e = Exp(i)}>
        s = Neg(n)}"""
    # `a` comes to be called `s`, which a subgraph after it defines too.
    result = ir.to_proto(rules(NO_NEGS)(ir.from_proto(parse(text))))
    onnx.checker.check_model(result, full_check=True)
    assert ops(result) == "Abs Neg If"
    assert [ops(a.g) for a in result.graph.node[2].attribute] == ["Identity", "Exp"]


def test_a_use_in_a_subgraph_is_not_a_single_use(rules):
    rewrite = rules("(match (Neg t:(Neg x))) (cond t.Uses == 1) (result x)")
    text = """(float[2] x, bool c) => (float[2] r) {n = Neg(x)
        r = If(c) <then_branch = yes () => (float[2] s) {s = Neg(n)},
                   else_branch = no () => (float[2] e) {e = Exp(x)}>}"""
    assert not fires(rewrite, parse(text))


def test_a_branch_can_be_replaced(rules):
    text = """(float[2] x, bool c) => (float[2] r) {n = Neg(x) f = Not(c) g = Not(f)
        r = If(g) <then_branch = yes () => (float[2] s) {s = Abs(n)},
                   else_branch = no () => (float[2] e) {e = Abs(n)}>}"""
    model = ir.from_proto(parse(text))
    rules("""(match (ai.onnx.If c)) (result (Cast {to: FLOAT} c))
           (match (Abs x))        (result x)""")(model)
    dslc.load_target("onnx").optimize(model, ["deadcode"])
    assert ops(ir.to_proto(model)) == "Not Not Cast"


def test_functions_are_rewritten_but_not_where_an_attribute_is_the_callers(rules):
    rewrite = rules("""(match (LeakyRelu {alpha: k} x))
           (result (PRelu x (Constant {full([], float64(k), FLOAT)})))""")
    text = """(float[2] x) => (float[2] r) {r = local.f<k=0.5>(x)}
        <domain: "local", opset_import: ["": 20]>
        f <k> (a) => (c) {t = LeakyRelu<alpha: float = @k>(a) c = LeakyRelu(t)}"""
    result = rewritten(rewrite, parse(text, domains='"local": 1'))
    assert ops(result.functions[0]) == "LeakyRelu PRelu"


def test_names_and_metadata_are_kept(rules):
    text = (
        "(float[2] x) => (float[2] r) {a = Abs(x) n = Neg(x) s = Add(a, n) r = Exp(s)}"
    )
    proto = parse(text)
    for node in proto.graph.node:
        node.ClearField("domain")
        node.name, node.doc_string = f"my {node.op_type}", f"about {node.op_type}"
        node.metadata_props.add(key="line", value=node.op_type)
    result = rewritten(rules("(match (Add x (Neg y))) (result (Sub x (Max y)))"), proto)
    first, inner, heir, last = result.graph.node
    assert (first, last) == (proto.graph.node[0], proto.graph.node[-1])
    old = proto.graph.node[2]
    assert (heir.name, heir.output, heir.doc_string) == (
        old.name,
        ["s"],
        old.doc_string,
    )
    assert heir.metadata_props == inner.metadata_props == old.metadata_props
    assert inner.name == "my Add_Max"


def test_cse_shares_equal_constants_and_nodes_but_not_random_ones():
    text = """(float[2] x) => (float[2] r) {
        p = Constant<value=float {0.0}>() q = Constant<value_float=0.0>()
        m = Constant<value=float {-0.0}>()
        a = Add(x, p) c = Add(q, x) d = Add(x, m)
        e = RandomNormalLike(x) f = RandomNormalLike(x) r = Sum(a, c, d, e, f)}"""
    model = dslc.load_target("onnx").optimize(ir.from_proto(parse(text)), ["cse"])
    result = ir.to_proto(model)
    assert ops(result) == "Add Add RandomNormalLike RandomNormalLike Sum"
    onnx.checker.check_model(result, full_check=True)


def test_anything_but_a_model_is_refused():
    with pytest.raises(dslc.DslcError, match="from_proto"):
        dslc.load_target("onnx").optimize(np.zeros(1), ["cse"])


@pytest.mark.parametrize("infers", [True, False])
@pytest.mark.parametrize(
    "opset, text",
    [
        (10, "(float[n] x) => (float[?] r) <int64[1] s = {0}, int64[1] e = {1}> { r = Slice(x, s, e) }"),
        (10, "(float[n] x) => (float[?] r) <int64[1] s = {0}, int64[1] e = {1}> { t = Slice(x, s, e) r = Neg(t) }"),
        (
            13,
            "(float[2,3] x, int64[1] z) => (float[?,?] r) <int64[1] s = {0}, int64[1] e = {2}, int64[1] one = {1}>"
            " { k = Sub(z, z) n = Add(k, one) d = Slice(one, k, n) a = Reshape(one, d) t = Slice(x, s, e, a) r = Neg(t) }",
        ),
        (
            20,
            "(float[1,m,2] x, int64 z) => (float[?,?,?] r) <int64 one = {1}>"
            " { k = Sub(z, z) n = Add(k, one) t = DFT(x, n) s = Shape(x) w = Expand(t, s) r = Neg(w) }",
        ),
    ],
)  # fmt: skip
def test_no_rule_trusts_a_shape_that_inference_gets_wrong(opset, text, infers):
    proto = parse(text, opset)
    if not infers:  # as an exporter saves it
        proto = onnx.shape_inference.infer_shapes(proto, data_prop=True)
    result = rewritten(dslc.load_target("onnx").optimize, proto, infers)
    assert ops(result) == ops(proto)


OPTIMIZE = dslc.load_target("onnx").optimize
LOOP = """(float[4] x, float[4] y) => (float[?] r) <int64 n = {{3}}, int64[1] a = {{1}}, int64[1] e = {{9}}> {{
    {} r = Loop(n, , y) <body = b (int64 i, bool c, float[{}] x) => (bool d, float[k] o) {{ d = Identity(c) {} }}> }}"""


@pytest.mark.parametrize(
    "outer, inner, left",
    [
        ("t = Identity(x)", "o = Sub(x, t)", "Loop"),
        ("t = Neg(x)", "u = Neg(t) o = Sub(x, u)", "Loop"),
        ("t = Neg(x)", "o = Neg(t)", "Loop"),
        ("t = Cast<to=11>(x)", "u = Cast<to=1>(t) o = Sub(x, u)", "Loop"),
    ],
)
def test_an_inner_name_does_not_hide_a_value_that_comes_into_use(outer, inner, left):
    assert ops(rewritten(OPTIMIZE, parse(LOOP.format(outer, 4, inner)))) == left


def test_an_output_may_have_the_name_of_a_value_in_a_subgraph():
    text = """(float[2] x, bool c) => (float16[2] r) {
        t = If(c) <then_branch = a () => (float[2] r) { r = Neg(x) }, else_branch = b () => (float[2] r) { r = Abs(x) }>
        u = Cast<to=11>(t) r = Cast<to=10>(u) }"""
    assert ops(rewritten(OPTIMIZE, parse(text))) == "If Cast"


@pytest.mark.parametrize(
    "text",
    [
        "(float[n] x) => (float[n] r) <int64[1] a = {1}, int64[1] e = {9}> { r = Slice(x, a, e) }",
        "(float[n,4] x) => (float[1,4] r) <int64[3] s = {-1,2,2}> { t = Reshape(x, s) r = Flatten(t) }",
        LOOP.format("", "k", "o = Slice(x, a, e)"),
        LOOP.format("", 4, "f = Constant<value_ints=[4]>() z = Constant<value_ints=[0]>()"
                    " h = Slice(x, z, f) o = Concat<axis=0>(x, h)"),
        """(float[2,3] x, float[3,2] y) => (float[?,?] r) <bool c = {0}> { r = If(c) <
           then_branch = a () => (float[?,?] o) { s = Shape(x) u = Reshape(y, s) o = Abs(u) },
           else_branch = b () => (float[?,?] o) { s = Shape(y) u = Reshape(x, s) o = Abs(u) }> }""",
    ],
    ids=["output's name", "output's size", "shrinks", "grows", "a name in two branches"],
)  # fmt: skip
def test_no_rule_trusts_what_is_said_of_outputs_and_subgraphs(text):
    rewritten(OPTIMIZE, parse(text))


POOL = "Pool<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1>(x)"


@pytest.mark.parametrize(
    "inputs, constants, body",
    [
        ("float[1,1,5] x", "", f"t = Max{POOL}"),
        ("float[1,1,5] x", "", f"t = Average{POOL}"),
        ("float[1,1,5] x", "", "t = my.Pool(x)"),
        ("float[1,1,7] x", "", 't = MaxPool<kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER">(x)'),
        ("float[1,1,3] x", "", 't = ConvTranspose<strides=[2], output_padding=[1], auto_pad="SAME_UPPER">(x, x)'),
        ("float[1,1,4] x, float[1,1,1] w", "", "t = ConvTranspose<output_shape=[2]>(x, w)"),
        ("float[1] x", "float a = {0.8}, float b = {2}, float s = {0.4}", "t = Range(a, b, s)"),
        ("float[2,3] x", "int64 k = {1}", "s = SplitToSequence<keepdims=0>(x, k) t = SequenceAt(s, k)"),
        ("float[1,2] x, float[3,2] y", "", 't = Einsum<equation="ij,ij->ij">(x, y)'),
        ("float[1,10] x", "float[2] s = {1, 0.7}", "t = Resize(x, , s)"),
        ("float[1,3,1] x", "int64[0] a = {}", "t = Squeeze(x, a)"),
        ("float[3,2] x", "", "s = Shape(x) b = Cast<to=9>(s) c = Cast<to=7>(b) t = ConstantOfShape(c)"),
        ("float[2,3] x", "int64[1] z = {0}",
         "s = Shape(x) u = Unsqueeze(s, z) g = Gather(u, z) h = Squeeze(g, z) t = ConstantOfShape(h)"),
        ("float[1] x", "float[3] c = {1,2,3}, int64[1] a = {-1}, int64[1] e = {9223372036854775807}, int64[1] z = {0}",
         "t = Slice(c, a, e, z, a)"),
    ],
)  # fmt: skip
def test_a_shape_that_a_run_belies_is_neither_read_nor_saved(
    rules, inputs, constants, body
):
    text = f"""({inputs}) => (int64[?] r) <{constants}> {{ {body} r = Shape(t) }}
               <domain: "my", opset_import: ["": 20]> Pool (x) => (y) {{ y = Max{POOL} }}"""
    proto = parse(text, domains='"my": 1')
    fold = rules("(match (Shape x)) (result (Constant {array(shape(x))}))")
    for rewrite in (fold, OPTIMIZE):
        stated = {
            each.name: each.type for each in rewritten(rewrite, proto).graph.value_info
        }
        assert not stated["t"].tensor_type.HasField("shape")


def test_strings_are_not_folded():
    text = '(float[1] x) => (string[2] r) <string[1] s = {"é"}> { r = Concat<axis=0>(s, s) }'
    assert ops(rewritten(OPTIMIZE, parse(text))) == "Concat"


def test_a_loop_may_put_a_longer_tensor_in_a_sequence():
    proto = parse("""(float[2] x) => (float[?] r)
        <int64 n = {2}, int64 last = {-1}, int64[1] a = {0}, int64[1] z = {2}> {
        s = SequenceConstruct(x)
        q = Loop(n, , s) <body = b (int64 i, bool c, seq(float[2]) v) => (bool d, seq(float[]) o) {
            d = Identity(c)  w = Concat<axis=0>(x, x)  o = SequenceInsert(v, w)}>
        e = SequenceAt(q, last)  r = Slice(e, a, z)}""")
    assert ops(rewritten(dslc.load_target("onnx").optimize, proto)).endswith("Slice")

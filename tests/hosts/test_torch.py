"""Rules on torch.fx graphs, judged by the eager model."""

import importlib.util
import io
import runpy
import zipfile

import pytest

import dslc
from tests import support

support.need(importlib.util.find_spec("torch"), "needs the extra `torch`")

import torch  # noqa: E402
from torch.fx.experimental.proxy_tensor import make_fx  # noqa: E402

from dslc.tools.optables import op_table  # noqa: E402

EXAMPLE = support.ROOT / "examples/aten"
OPS = "contiguous randint add mul neg relu relu_ t mm addmm cat clamp sum max.dim amax linear rand_like to.dtype"
ONE = "(aten.mul.Tensor x (torch.int [1])) => x"


@pytest.fixture
def calls(project):
    """Rewrite a function's graph, compare it with the function, and list the ops left."""
    table = op_table("torch", [f"aten.{name}" for name in OPS.split()])
    project({"targets.toml": '[t]\nhost = "torch"\nops = ["t.ops"]\n', "t.ops": table})

    def run(rules, function, *inputs, passes=(), **options):
        class Model(torch.nn.Module):
            def forward(self, *args):
                return function(*args)

        def outcome(model):
            torch.manual_seed(0)
            args = [each.clone() for each in inputs]
            found = model(*args)
            outputs = list(found) if isinstance(found, tuple) else [found]
            places = [each.untyped_storage().data_ptr() for each in (*args, *outputs)]
            return outputs, args, list(map(places.index, places))

        inputs = inputs or (torch.randn(3, 3),)
        program = torch.export.export(Model(), inputs, **options)
        rewrite = dslc.compile_rules(text=rules, target="t")
        rewrite.target.optimize(program, [rewrite, *passes])
        program.validate()
        torch.testing.assert_close(outcome(program.module()), outcome(function))
        nodes = [n for n in program.graph.nodes if n.op == "call_function"]
        assert all("val" in node.meta for node in nodes)
        return [
            n.target.__name__.split(".")[0] for n in nodes if "assert" not in n.name
        ]

    return run


def test_positional_keyword_and_default_arguments(calls):
    rule = "(aten.add.Tensor {alpha: 1} (aten.mm.default x y) z) => (aten.addmm.default z x y)"
    assert calls(rule, lambda x: x.mm(x) + x) == ["addmm"]
    assert calls(rule, lambda x: torch.add(x.mm(x), x, alpha=2)) == ["mm", "add"]
    rule = "(aten.add.Tensor {alpha: a} x (aten.neg.default y)) => (aten.add.Tensor {alpha: -a} x y)"
    for x in torch.randn(3), torch.arange(3):
        assert calls(rule, lambda x: torch.add(x, -x, alpha=2), x) == ["add"]


def test_optional_arguments_and_new_inner_nodes(calls):
    rule = "(aten.relu.default x) => (aten.neg.default (aten.clamp.default {max: [0]} (aten.neg.default x)))"
    assert calls(rule, torch.relu) == ["neg", "clamp", "neg"]
    rule = "(aten.linear.default x w) => (aten.mm.default x (aten.t.default w))"
    linear = torch.nn.functional.linear
    assert calls(rule, lambda x: linear(linear(x, x), x, x[0])) == [
        "t",
        "mm",
        "select",
        "linear",
    ]


def test_a_default_that_the_schema_gives_as_a_number(calls):
    rule = "(aten.neg.default x) => (aten.contiguous.default (aten.mul.Tensor x (torch.int [-1])))"
    assert calls(rule, torch.neg) == ["mul", "contiguous"]


def test_lists_of_tensors(calls):
    rule = "(aten.cat.default {dim: d} (aten.cat.default {dim: d} x y) rest...) => (aten.cat.default {dim: d} x y rest...)"
    assert calls(rule, lambda x: torch.cat([torch.cat([x, -x], 1), x, x], 1)) == [
        "neg",
        "cat",
    ]


def test_several_results(calls):
    rule = "(Select0 (aten.max.dim {dim: d, keepdim: k} x)) => (aten.amax.default {dim: [d], keepdim: k} x)"
    assert calls(rule, lambda x: x.max(1)[0] + x.max(0)[1])[0:2] == ["max", "amax"]


def test_shapes_and_dtypes(calls):
    rule = '(aten.relu.default x) && shape(x) == [3, 3] && dtype(x) == "float32" => (aten.clamp.default {min: [0]} x)'
    assert calls(rule, torch.relu) == ["clamp"]
    assert calls(rule, torch.relu, torch.randn(3, 4)) == ["relu"]


def test_a_result_of_another_dtype_or_shape_is_refused(calls):
    rule = "(aten.mul.Tensor x (torch.float [1])) => x"
    assert calls(rule, lambda x: -(x * 1.0)) == ["neg"]
    assert calls(rule, lambda x: -(x * 1.0), torch.arange(3)) == ["mul", "neg"]
    rule = "(aten.add.Tensor (aten.neg.default x) y) => (aten.mm.default x y)"
    assert calls(rule, lambda x: -x + x, torch.randn(2, 3)) == ["neg", "add"]


def test_dynamic_shapes(calls):
    rules = f"{ONE}\n(aten.neg.default (aten.relu.default x)) => (aten.clamp.default {{max: [0]}} (aten.neg.default x))"
    shapes = [({0: torch.export.Dim.AUTO},)]
    assert calls(rules, lambda x: -(x * 1).relu(), dynamic_shapes=shapes) == [
        "neg",
        "clamp",
    ]


def writes_to_the_copy(x):
    (x * 1).t().relu_()
    return -x


def writes_to_the_original(x):
    y = x * 1
    x[0].relu_()
    return -y


@pytest.mark.parametrize(
    "function",
    [
        writes_to_the_copy,
        writes_to_the_original,
        lambda x: x * 1,
        lambda x: ((y := -x), y * 1),
        lambda x: torch.einsum("ij->ji", x * 1),
        lambda x: torch.broadcast_tensors(-x, x * 1)[1],
        lambda x: -(x[1:] * 1).as_strided((2,), (1,), 0),
    ],
)
def test_a_copy_stays_where_an_alias_would_show(calls, function):
    assert "mul" in calls(ONE, function)


def test_a_write_through_a_view_that_no_schema_or_file_shows(calls):
    class Model(torch.nn.Module):
        def forward(self, x):
            torch.atleast_2d(-x, y := x * 1)[1].relu_()
            return -y

    x, rewrite = -torch.ones(2), dslc.compile_rules(text=ONE, target="t")
    saved = rewrite.target.host.write(torch.export.export(Model(), (x,)))
    rewrite(torch.export.load(io.BytesIO(saved))).module()(x)
    assert x.tolist() == [-1, -1]


@pytest.mark.parametrize("how", ["export", "make_fx"])
def test_a_write_to_a_buffer_that_shares_another_s_memory(calls, how):
    class Model(torch.nn.Module):
        def forward(self, x):
            y = self.part * 1
            self.whole.add_(x)
            return -y

    model, x = Model(), torch.ones(2)
    model.register_buffer("whole", torch.zeros(2))
    model.register_buffer("part", model.whole[:1])
    rewrite = dslc.compile_rules(text=ONE, target="t")
    if how == "export":
        saved = rewrite.target.host.write(torch.export.export(model, (x,)))
        module = rewrite(torch.export.load(io.BytesIO(saved))).module()
    else:
        module = rewrite(make_fx(model)(x))
    for buffer in module.buffers():
        buffer.zero_()
    assert module(x) == 0


def test_a_submodule_s_preserved_signature_still_holds(calls):
    class Inner(torch.nn.Module):
        def forward(self, x):
            return (x * 1).relu().neg() * 1

    model, x = torch.nn.Sequential(Inner(), torch.nn.ReLU(), Inner()), torch.randn(3)
    program = torch.export.export(model, (x,), preserve_module_call_signature=("0",))
    before = len(program.graph.nodes)
    dslc.compile_rules(text=ONE, target="t")(program).validate()
    assert len(program.graph.nodes) < before
    assert torch.equal(torch.export.unflatten(program)(x), model(x))


def test_an_op_that_may_give_a_view_but_copies(calls):
    rule = "(aten.to.dtype (aten.to.dtype x)) => x"
    assert calls(rule, lambda x: x.double().float()) == ["to", "to"]
    assert calls(rule, lambda x: (-x).double().float()).count("to") < 2


def test_a_conjugate_that_is_not_yet_worked_out(calls):
    x = torch.randn(2, dtype=torch.complex64)
    assert "mul" in calls(ONE, lambda x: -torch.view_as_real(x.conj() * 1), x)


def test_an_output_may_be_replaced(calls):
    assert calls(ONE, lambda x: -x * 1) == ["neg"]


def test_random_ops_are_neither_shared_nor_dropped(calls):
    def function(x):
        return torch.rand_like(x) * 0 + torch.rand_like(x) + -x + -x

    rule = "(aten.add.Tensor (aten.mul.Tensor _ (torch.int [0])) y) => y"
    left = calls(rule, function, passes=["cse", "deadcode"])
    assert left == ["rand_like", "rand_like", "neg", "add", "add"]


def test_cse_tells_numbers_apart(calls):
    def function(x):
        return torch.cat([x * n for n in (2, 3, 4, 5, 6, 2, 3, 0.0, -0.0)]) ** -1

    assert calls(ONE, function, passes=["cse"]).count("mul") == 7


def test_the_example_and_its_table(monkeypatch, capsys):
    monkeypatch.chdir(EXAMPLE)
    table = (EXAMPLE / "rules/aten.ops").read_text("utf-8")
    assert op_table("torch", table.split("`")[1].replace("//", "").split()[4:]) == table
    runpy.run_path("simplify.py")
    before, _, _, after, *_ = capsys.readouterr().out.splitlines()[-1].split()
    assert int(after.rstrip(",")) < 0.85 * int(before)


def test_a_bad_file_gives_its_cause_and_logs_no_traceback(tmp_path, caplog):
    with zipfile.ZipFile(path := tmp_path / "bad.pt2", "w") as archive:
        archive.writestr("model/other", "")
    with pytest.raises(dslc.DslcError, match=r"cannot read .*bad.pt2: .*version"):
        op_table("torch", [str(path)])
    assert "Traceback" not in caplog.text


def test_opt_reads_and_writes_a_program(tmp_path):
    model, x = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.ReLU()), torch.randn(3)
    torch.export.save(torch.export.export(model, (x,)), source := tmp_path / "in.pt2")
    done = support.dslc(
        "opt",
        "--target",
        "aten",
        "--trace",
        source,
        "-o",
        tmp_path / "out.pt2",
        cwd=EXAMPLE,
    )
    assert "+ relu_1 is now relu" in done.stderr
    program = torch.export.load(tmp_path / "out.pt2")
    assert len(program.graph.nodes) == 3
    torch.testing.assert_close(program.module()(x), model(x))

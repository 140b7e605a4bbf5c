"""The command line on .onnx files."""

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from dslc import DslcError, load_target
from dslc.cli.commands import explain
from dslc.project.atomic import replace_files
from tests.hosts.onnx_models import assert_alike, inputs_for, ops, parse, run
from tests.support import dslc

RULES = """(match (Reshape x _)) (cond sameShape(v, x)) (result x)
(match (Relu x)) (cond size(x, 0) == 1) (result x)
"""


def example():
    proto = parse("""(float[n,16] x) => (float[n,16] r) <int64[2] s = {0, 16}>
           {a = MatMul(x, w) same = Reshape(a, s) t = Add(same, bias) r = Relu(t)}""")
    for name, shape in ("w", (16, 16)), ("bias", (16,)):
        data = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    return proto


def save_split(path):
    onnx.save(
        example(),
        path,
        save_as_external_data=True,
        location="weights",
        size_threshold=32,
    )


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.rules").write_text(RULES)
    onnx.save(example(), "m.onnx")
    return tmp_path


def opt(*args):
    return dslc("opt", "--target", "onnx", "--rules", "my.rules", *args)


def assert_runs_as_before(path):
    onnx.checker.check_model(path, full_check=True)
    assert ops(onnx.load(path, load_external_data=False)) == "MatMul Add Relu"
    feeds = inputs_for(example())
    assert_alike(run(example(), feeds), run(path, feeds))


def test_opt_infers_shapes_and_may_write_over_its_input(folder):
    done = opt("--trace", "--check", "m.onnx", "-o", "m.onnx")
    assert "- same = Reshape(a, s)\n  + same is now a" in done.stderr
    assert_runs_as_before("m.onnx")
    assert [node.name for node in onnx.load("m.onnx").graph.node] == [""] * 3
    assert sorted(each.name for each in folder.iterdir()) == ["m.onnx", "my.rules"]


def test_an_initializer_that_an_input_overrides_gives_no_shape(folder):
    text = "(float[2,3] x, int64[2] s = {2, 3}) => (float[?,?] r) {t = Reshape(x, s) r = Abs(t)}"
    onnx.save(parse(text), "m.onnx")
    model = load_target("onnx").read(folder / "m.onnx")
    assert not model.graph[0].outputs[0].shape.is_static()


@pytest.mark.parametrize("batch, shapes", [(1, "[1,4] [1,2,2]"), ("n", "[n,4] None")])
def test_stated_shapes_count_unless_the_inputs_contradict_them(folder, batch, shapes):
    text = f"""(float[{batch},4] x, int64[?] s) => (float[?,2,2] r) <float[1,4] a, float[1,2,2] t>
               {{a = Abs(x) t = Reshape(a, s) r = Abs(t)}}"""
    onnx.save(parse(text), "m.onnx")
    model = load_target("onnx").read(folder / "m.onnx")
    assert " ".join(str(node.outputs[0].shape) for node in model.graph[:2]) == shapes


@pytest.mark.parametrize("output", ["m.onnx", "other.onnx", "apart/m.onnx"])
def test_external_data_is_shared_or_copied(folder, output):
    save_split("m.onnx")
    weights = (folder / "weights").read_bytes()
    assert opt("--check", "m.onnx", "-o", output).returncode == 0
    assert (folder / "weights").read_bytes() == weights
    assert (folder / f"{output}.data").exists() == ("/" in output)
    assert (folder / output).stat().st_size < len(weights)
    assert_runs_as_before(output)


def test_a_data_file_is_never_replaced(folder):
    target = load_target("onnx")

    def copy():
        replace_files(
            target.host.files(target.read(folder / "m.onnx"), folder / "b/m.onnx")
        )
        return sorted(path.name for path in folder.glob("b/*.data"))

    save_split("m.onnx")
    assert copy() == copy() == ["m.onnx.data"]
    first = (folder / "b/m.onnx.data").read_bytes()
    (folder / "weights").write_bytes((folder / "weights").read_bytes()[:-4] + bytes(4))
    assert copy() == ["m.onnx.2.data", "m.onnx.data"]
    assert (folder / "b/m.onnx.data").read_bytes() == first
    feeds = inputs_for(example())
    assert_alike(run("m.onnx", feeds), run("b/m.onnx", feeds))


def test_the_output_may_be_a_link_to_the_input(folder):
    save_split("m.onnx")
    (folder / "b").mkdir()
    (folder / "b/link.onnx").symlink_to(folder / "m.onnx")
    assert opt("m.onnx", "-o", "b/link.onnx").returncode == 0
    assert_runs_as_before("m.onnx")


def test_a_tensors_metadata_is_written_once(folder):
    proto, target = example(), load_target("onnx")
    proto.graph.initializer[0].metadata_props.add(key="from", value="here")
    onnx.save(proto, "m.onnx")
    written = onnx.load_from_string(target.host.write(target.read(folder / "m.onnx")))
    assert written.graph.initializer[0] == proto.graph.initializer[0]


def test_the_output_may_not_be_the_file_of_the_weights(folder):
    save_split("m.onnx")
    assert "weights holds the model's weights" in opt("m.onnx", "-o", "weights").stderr


def test_a_model_that_is_cut_short_anywhere_is_refused(folder):
    target, whole = load_target("onnx"), (folder / "m.onnx").read_bytes()
    for length in range(len(whole)):
        (folder / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(DslcError, match=r"onnx cannot read \S*cut.onnx: \w"):
            target.read(folder / "cut.onnx")


def dangling(folder):
    proto = example()
    proto.graph.node[0].input[0] = "nowhere"
    onnx.save(proto, "m.onnx")


def short_weights(folder):
    save_split("m.onnx")
    (folder / "weights").write_bytes((folder / "weights").read_bytes()[:-4])


def missing_weights(folder):
    save_split("m.onnx")
    (folder / "weights").unlink()


def in_training(folder):
    proto = example()
    proto.training_info.add()
    onnx.save(proto, "m.onnx")


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda folder: (folder / "m.onnx").write_text("hello"), "not an ONNX model"),
        (dangling, "nowhere"),
        (short_weights, "exceeds available data"),
        (missing_weights, "weights"),
        (in_training, "would lose its training steps"),
    ],
)
def test_a_bad_model_is_named_and_left_as_it_was(folder, spoil, message):
    spoil(folder)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    done = opt("m.onnx", "-o", "m.onnx")
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "onnx cannot read m.onnx: " in done.stderr and message in done.stderr
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_no_file_is_replaced_unless_all_are_written(folder):
    def fill_the_disk(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(DslcError, match="No space"):
        replace_files({folder / "m.onnx": b"new", folder / "data": fill_the_disk})
    assert before == {path: path.read_bytes() for path in folder.iterdir()}


def test_explain_says_what_is_not_known(folder):
    args = "--target", "onnx", "--rules", "my.rules", "m.onnx", "r"
    done = CliRunner().invoke(explain.command, args, catch_exceptions=False)
    assert "`size(x, 0) == 1` is false: size(x, 0) is not known" in done.output


def test_ops_declares_those_of_a_file(folder):
    table = dslc("ops", "--host", "onnx", "m.onnx", "com.microsoft.BiasGelu").stdout
    assert "op (MatMul A:Tensor B:Tensor) Tensor" in table
    assert "op (com.microsoft.BiasGelu " in table and "op (Conv " not in table
    assert "no domain or op `Nope`" in dslc("ops", "--host", "onnx", "Nope").stderr

import random
import struct

import pytest

import dslc
from dslc.errors import CompileError
from dslc.ssa.text.floats import format_float, parse_float
from tests.ssa.fuzz_text import fuzz
from tests.ssa.toy import MACHINE, TOY, Field, returning, source
from tests.support import shared

LOOP = """\
pkg.(*T).sum func(int64, ptr) (int64)
  b1:
    v10 = InitMem <mem>
    v2 = Arg <int64> [0] {n.len}
    v3 = LI <int64> [-1]
    Plain -> b7
  b7: <- b1 b7
    v4 = Phi <int64> v2 v5
    v5 = ADD <int64> v4 v3
    TBZ [63] v5 -> b7 b3
  b3: <- b7
    v6 = MakeResult <int64,mem> v4 v10
    Ret v6
"""


def test_round_trip_keeps_names_and_block_payloads():
    assert str(MACHINE.parse(LOOP)) == LOOP


def test_the_corpus_round_trips_byte_for_byte():
    generic = dslc.load_target("generic")
    for path in shared("corpus").glob("*/*.ssa"):
        text = path.read_text()
        assert str(generic.parse(text)) == text, path


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \t\n\n"),
        lambda text: text.replace("\n", "  // v9 = [it's 注釈\n"),
        lambda text: "// title func(x) ()\n\n" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("  ", "").replace(" = ", "=").replace(",m", ", m"),
        lambda text: text.replace("[-1]", "[ -0x1 ]").rstrip(),
    ],
)
def test_text_as_people_type_it(change):
    assert str(MACHINE.parse(change(LOOP))) == LOOP


@pytest.mark.parametrize(
    ("op", "text", "value"),
    [
        ("F64", "1e+09", 0x41CD_CD65_0000_0000),
        ("F64", "-0", 1 << 63),
        ("F64", "NaN(0x7ff0000000000001)", 0x7FF0_0000_0000_0001),
        ("F32", "0.10000000149011612", 0x3DCC_CCCD),
        ("F32", "NaN(0xff800001)", 0xFF80_0001),
        ("F32", "-Inf", 0xFF80_0000),
        ("Byte", "255", 255),
        ("Bool", "false", False),
        ("Text", "'a} // v1 \\n\"'", 'a} // v1 \n"'),
        ("Symbol", "b.ptr", "b.ptr"),
        ("Symbol", "'nil'", "nil"),
        ("Symbol", "'two words'", "two words"),
        ("Op", "Add", TOY.ops["Add"]),
        ("Object", "{'k': (1, [2.5, None]), 'b': b'}'}", {"k": (1, [2.5, None]), "b": b"}"}),
        ("Object", "(-inf,)", (float("-inf"),)),
        ("Field", "lsb=3,width=-5", Field(3, -5)),
        ("Enum", "Tanh", "Tanh"),
        ("Tuple", "(lsb=1,width=2),',',(int8,mem)", ((1, 2), ",", TOY.definition.type_named("int8,mem"))),
    ],
)  # fmt: skip
def test_payloads_round_trip(op, text, value):
    line = f"v4 = Has{op} <int64> {{{text}}}"
    func = TOY.parse(source(line + returning("v4")))
    assert func.blocks[0].values[3].aux == value
    assert f"    {line}\n" in str(func)
    TOY.check(func)


def test_an_optional_payload_may_be_left_out():
    func = TOY.parse(source("v4 = Offset <int64>" + returning("v4")))
    assert "v4 = Offset <int64> [0]\n" in str(func)


def test_nested_tuple_types_round_trip():
    line = "v4 = Copy <(int8,bool),mem> v1"
    assert line in str(TOY.parse(source(line + returning("v2"))))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (100000.0, "100000"),
        (1e6, "1e+06"),
        (-1234567.5, "-1.2345675e+06"),
        (0.0001, "0.0001"),
        (0.00001, "1e-05"),
        (1e21, "1e+21"),
        (5e-324, "5e-324"),
    ],
)
def test_floats_print_as_in_go(value, text):
    assert format_float(struct.unpack("<Q", struct.pack("<d", value))[0], 64) == text


@pytest.mark.parametrize("bits", [32, 64])
def test_every_float_pattern_survives(bits):
    rng = random.Random(bits)
    for _ in range(3000):
        pattern = rng.getrandbits(bits) | rng.choice((0, 0, 0x7FF << bits - 12))
        assert parse_float(format_float(pattern, bits), bits) == pattern


@pytest.mark.parametrize(
    ("line", "code", "marked", "words"),
    [
        ("v4 = Ad <int64> v2 v3", "unknown-op", "Ad", "did you mean `Add`?"),
        ("v4 = Add <int46> v2 v3", "unknown-type", "int46", "did you mean"),
        ("v4 = Add v2 v3", "syntax", "Add", "expected a type"),
        ("v4 = Add <int64> v2 v30", "undefined", "v30", "no value named `v30`"),
        ("v4 = Add <int64> v2, v3", "undefined", "v2,", "no value named"),
        ("v4 = Add <int64> [1] v2 v3", "aux", "[1]", "takes no [auxint]"),
        ("v4 = Const <int64>", "aux", "Const", "needs its [auxint]"),
        ("v4 = Const <int64> [1", "syntax", "[1", "never closed"),
        ("v4 = Const <int64> [1] [2]", "syntax", "[2]", "unexpected"),
        ("v4 = Shift <int64> [128] v2", "aux", "[128]", "from -128 to 127"),
        ("v4 = HasF32 <int64> {1e39}", "aux", "{1e39}", "a float32"),
        ("v4 = HasF64 <int64> {NaN(0x1)}", "aux", "{NaN(0x1)}", "a float64"),
        ("v4 = HasObject <int64> {exit()}", "aux", "{exit()}", "a Python literal"),
        (
            "v3 = Const <int64> [1]",
            "duplicate",
            "v3 = Const <int64> [1]",
            "defined twice",
        ),
        ("x = Const <int64> [1]", "syntax", "x", "expected a value"),
    ],
)
def test_a_mistake_is_reported_where_it_is(line, code, marked, words):
    with pytest.raises(CompileError) as raised:
        TOY.parse(source(line + returning("v2")), "f.ssa")
    (found,) = raised.value.diagnostics
    place = found.location
    assert (found.code, place.file, place.line) == (code, "f.ssa", 6)
    assert line[place.column - 1 :][: place.width] == marked
    assert words in found.render()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "there are no blocks"),
        ("hello\n", 1, "expected a function's header"),
        (source(""), 2, "b1 has no end"),
        (source("Plain -> b2"), 6, "no block named `b2`"),
        (source("Exit v1\nExit v1"), 7, "outside any block"),
        (source("Exit v1\nb1:\nExit v1"), 7, "b1 is defined twice"),
        (source("Exit v1") * 2, 7, "one function"),
        (source(f"v4 = Copy <{'(' * 999}mem{')' * 999}> v1\nExit v1"), 6, "nest at most"),
        (source(f"v4 = HasObject <int64> {{{'(' * 999}{')' * 999}}}\nExit v1"), 6, "literal"),
    ],
)  # fmt: skip
def test_mistakes_of_layout(text, line, words):
    with pytest.raises(CompileError, match=words) as raised:
        TOY.parse(text)
    assert [found.location.line for found in raised.value.diagnostics] == [line]


def test_names_may_be_used_before_their_lines():
    func = TOY.parse(source("""Plain -> b2
        b2: <- b1 b2
        v9 = Phi <int64> v2 v5
        v4 = Phi <int64> v2 v5
        v5 = Phi <int64> v9 v5
        Plain -> b2"""))
    loop = func.blocks[1]
    first, second, last = loop.values
    assert first.args[1] is second.args[1] is last.args[1] is last
    assert [(value.id, value.uses) for value in loop.values] == [(9, 1), (4, 0), (5, 3)]
    assert func.blocks[0].succs == loop.succs == loop.preds[1:] == [loop]
    assert func.last_id == 9


def test_each_line_that_uses_an_undefined_name_is_reported():
    body = "v4 = Add <int64> v8 v8\nPlain -> v4\nb2: <- b1\nv5 = Add <int64> v2 v8\nExit b2"
    with pytest.raises(CompileError) as raised:
        TOY.parse(source(body))
    assert [(d.location.line, d.message) for d in raised.value.diagnostics] == [
        (6, "there is no value named `v8`"),
        (7, "there is no block named `v4`"),
        (9, "there is no value named `v8`"),
        (10, "there is no value named `b2`"),
    ]


def test_all_mistakes_come_in_one_run_up_to_a_limit():
    body = "".join(f"v{n} = Nope <int64>\n" for n in range(4, 50))
    with pytest.raises(CompileError) as raised:
        TOY.parse(source(body + returning("v4")))
    assert [found.location.line for found in raised.value.diagnostics] == [
        *range(6, 26)
    ]


def test_mutated_text_gets_a_diagnostic_or_works():
    outcomes = fuzz(2000)
    assert min(outcomes[each] for each in ("unreadable", "ill-formed", "sound")) > 100

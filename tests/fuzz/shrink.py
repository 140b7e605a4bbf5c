"""Makes a failing function small, by edits to its text that keep it failing."""

import random
import re
from functools import partial

import dslc
from dslc.errors import DslcError
from dslc.ssa import types
from tests import samples
from tests.fuzz.generator import Case

VALUE = re.compile(r"    (v\d+) = (\w+) <(\S+)>(.*)")
HEADER = re.compile(r"(\S+) func\((.*)\) \((.*)\)")
TRIES = 12  # values for a new argument


def shrink(case, fails):
    """Return a smaller case that `fails`, which is given only well-formed ones."""
    if fails(tidied := tidy(case)):
        case = tidied
    shrunk = True
    while shrunk:
        shrunk, position = False, 0
        # After a success, go on from the same place: earlier edits have just failed.
        while position < len(options := list(edits(case))):
            try:
                smaller = tidy(options[position]())
            except DslcError:
                smaller = None
            if smaller and size(smaller) < size(case) and fails(smaller):
                case, shrunk = smaller, True
            else:
                position += 1
    return trimmed if fails(trimmed := without_unused_params(case)) else case


def size(case):
    return case.text.count("\n") - case.text.count("= Arg "), len(case.text.split())


def tidy(case):
    generic = dslc.load_target("generic")
    function = generic.parse(case.text)
    generic.check(function)
    generic.optimize(function, ["deadcode"])
    return Case(str(function), case.inputs)


def edits(case):
    """Yield functions that each make one edit, the boldest first."""
    lines = case.text.splitlines()
    values = [found for line in lines if (found := VALUE.fullmatch(line))]
    widths = {value[1]: width(value[3]) for value in values}
    results = HEADER.fullmatch(lines[0])[3]
    for index in range(len(results.split())):
        yield partial(without_result, case, index)
    # A float is compared with itself to keep the bits of a NaN unseen.
    needed = re.findall(r"(v\d+) = Eq\d+F <bool> (v\d+) \2\n", case.text)
    for branch in re.finditer(r"    If (v\d+) -> (b\d+) (b\d+)", case.text):
        for order in () if branch[1] in dict(needed) else (r"\2 \3", r"\3 \2"):
            yield partial(
                with_line, case, branch[0], branch.expand(f"    First -> {order}")
            )
    for value in values:
        if value[3] != "mem" and "," not in value[3]:
            yield partial(returning, case, value)
    for value in reversed(values):
        name, op, of, rest = value.groups()
        for operand in dict.fromkeys(re.findall(r"\bv\d+\b", rest)):
            if widths[operand] == widths[name]:
                yield partial(substituted, case, value, operand)
        if of != "mem" and "," not in of and op != "Arg" and not op.startswith("Const"):
            yield partial(as_argument, case, value)


def width(of):
    return "int64" if of == "ptr" else of.removeprefix("u")


def with_line(case, old, new):
    return case._replace(text=case.text.replace(f"{old}\n", new and f"{new}\n", 1))


def substituted(case, value, other):
    text = with_line(case, value[0], "").text
    return case._replace(text=re.sub(rf"\b{value[1]}\b", other, text))


def without_result(case, index):
    def drop(items, separator):
        return separator.join(
            x for at, x in enumerate(items.split(separator)) if at != index
        )

    def returned(found):
        return f"MakeResult <{drop(found[1], ',')}> {drop(found[2], ' ')}"

    header = HEADER.match(case.text)
    case = with_line(
        case, header[0], f"{header[1]} func({header[2]}) ({drop(header[3], ', ')})"
    )
    return case._replace(text=re.sub(r"MakeResult <(\S+)> (.*)", returned, case.text))


def as_argument(case, value):
    """Replace a value by a new argument, with several tries at what it was."""
    name, _, of, _ = value.groups()
    header = HEADER.match(case.text)
    params = [*filter(None, header[2].split(", ")), of]
    case = with_line(case, value[0], "")
    case = with_line(
        case, header[0], f"{header[1]} func({', '.join(params)}) ({header[3]})"
    )
    entry = case.text.splitlines()[1]
    index = len(params) - 1
    case = with_line(
        case, entry, f"{entry}\n    {name} = Arg <{of}> [{index}] {{a{index}}}"
    )
    rng, declared = random.Random(case.text), types.BASIC[of]
    inputs = [
        (
            [
                *args,
                (
                    rng.choice(args)
                    if of == "ptr" and args
                    else samples.scalar(rng, declared)
                ),
            ],
            memory,
        )
        for args, memory in (case.inputs * TRIES)[: 4 * TRIES]
    ]
    return Case(case.text, inputs)


def returning(case, value):
    """Make a value the only result. The checker objects unless it dominates the return."""
    name, _, of, _ = value.groups()
    header = HEADER.match(case.text)
    text = with_line(case, header[0], f"{header[1]} func({header[2]}) ({of})").text
    return case._replace(
        text=re.sub(r"MakeResult .* (v\d+)", rf"MakeResult <{of},mem> {name} \1", text)
    )


def without_unused_params(case):
    kept = sorted(
        {int(index) for index in re.findall(r"= Arg <\w+> \[(\d+)\]", case.text)}
    )
    header = HEADER.match(case.text)
    params = ", ".join(header[2].split(", ")[index] for index in kept)

    def renumber(arg):
        index = kept.index(int(arg[2]))
        return f"{arg[1]} [{index}] {{a{index}}}"

    text = with_line(case, header[0], f"{header[1]} func({params}) ({header[3]})").text
    inputs = [([args[index] for index in kept], memory) for args, memory in case.inputs]
    return Case(re.sub(r"(= Arg <\w+>) \[(\d+)\].*", renumber, text), inputs)

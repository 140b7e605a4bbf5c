"""What MLIR gives for each case: as LLVM folds its lowering, and as its runner runs it."""

import re
import shutil
import subprocess
from pathlib import Path

from dslc.ssa.poison import POISON
from tests.mlir.cases import (
    DIVISIONS,
    FLOATS,
    SIGNED_DIVISIONS,
    WRAPPING,
    infinity,
    width,
)

TOOLS = "mlir-opt", "mlir-translate", "mlir-runner", "opt"
UNDEFINED = "undefined behaviour"
_CASE = "(i64, i64, i64) -> ()"
_PRINTING = """
func.func private @printU64(i64)
func.func private @printNewline()
"""


def tool(*command, text=""):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def _lower(module):
    return tool(
        "mlir-opt",
        "--convert-scf-to-cf",
        "--convert-to-llvm",
        "--reconcile-unrealized-casts",
        text=_PRINTING + module,
    )


class _Function:
    """A case as an MLIR function. It prints whether a promise is broken, then each result."""

    def __init__(self, case):
        self.case, self.lines = case, []
        self.args = [self.from_word(f"%a{i}", of) for i, of in enumerate(case.operands)]
        broken = self.emit("arith.constant false")
        for test in self.broken_promises():
            broken = self.emit(f"arith.ori {broken}, {test} : i1")
        self.print(broken, "i1")
        self.lines.append(f"%r:{len(case.results)} = {self.operation(case.flags)}")
        for i, of in enumerate(case.results):
            self.print(f"%r#{i}", of)

    def text(self, name):
        head = f"func.func @{name}(%a0: i64, %a1: i64, %a2: i64) {{"
        return "\n".join([head, *self.lines, "return }\n"])

    def emit(self, operation):
        self.lines.append(f"%v{len(self.lines)} = {operation}")
        return f"%v{len(self.lines) - 1}"

    def cast(self, op, value, source, to):
        return (
            value
            if source == to
            else self.emit(f"arith.{op} {value} : {source} to {to}")
        )

    def from_word(self, value, of):
        value = self.cast("trunci", value, "i64", f"i{width(of)}")
        return self.cast(
            "index_cast" if of == "index" else "bitcast", value, f"i{width(of)}", of
        )

    def print(self, value, of):
        value = self.cast(
            "index_cast" if of == "index" else "bitcast", value, of, f"i{width(of)}"
        )
        value = self.cast("extui", value, f"i{width(of)}", "i64")
        self.lines.append(f"func.call @printU64({value}) : (i64) -> ()")
        self.lines.append("func.call @printNewline() : () -> ()")

    def operation(self, flags=()):
        op, operands, results, _, predicate, constant = self.case
        if op == "constant":
            return f"arith.constant {constant:#x} : {results[0]}"
        types = operands[-1]
        if op == "addui_extended":
            types += ", i1"
        elif len(operands) == 1 and op != "negf":
            types += f" to {results[0]}"
        keyword = "overflow" if op in WRAPPING else "fastmath"
        attribute = f"{keyword}<{','.join(flags)}>" * bool(flags)
        return f"arith.{op} {', '.join(filter(None, [predicate, *self.args]))} {attribute} : {types}"

    def broken_promises(self):
        """LLVM's folder ignores flags, so MLIR is asked whether what they promise holds."""
        case = self.case
        if case.op in SIGNED_DIVISIONS:
            yield self.overflows("divsi", "extsi")
        elif case.op in DIVISIONS:
            yield self.overflows("divui", "extui")
        for flag, extend in ("nsw", "extsi"), ("nuw", "extui"):
            if flag in case.flags:
                yield self.overflows(case.op, extend)
        if {"nnan", "ninf"} & set(case.flags):
            of = case.operands[0]
            numbers = [
                *self.args,
                *[self.emit(self.operation())] * (case.results[0] in FLOATS),
            ]
            top = self.emit(f"arith.constant {infinity(of):#x} : {of}")
            test = "uno" if "nnan" in case.flags else "oeq"
            for number in numbers:
                for bound in top, self.emit(f"arith.negf {top} : {of}"):
                    yield self.emit(f"arith.cmpf {test}, {number}, {bound} : {of}")

    def overflows(self, op, extend):
        """Whether the result at 128 bits is one that the case's width cannot hold."""
        of = f"i{width(self.case.operands[0])}"
        x, y = (
            self.cast(extend, self.from_word(word, of), of, "i128")
            for word in ("%a0", "%a1")
        )
        exact = self.emit(f"arith.{op} {x}, {y} : i128")
        kept = self.cast(extend, self.cast("trunci", exact, "i128", of), of, "i128")
        return self.emit(f"arith.cmpi ne, {exact}, {kept} : i128")


def functions(cases):
    return "".join(_Function(case).text(f"case{i}") for i, case in enumerate(cases))


def _padded(row):
    return (*row, 0, 0, 0)[:3]


def _by_row(printed, rows):
    """Share out what was printed: for each case and row, the promise's bit and the results."""
    words = iter(POISON if word == "poison" else int(word) % 2**64 for word in printed)
    found = {
        case: {row: [next(words) for _ in range(1 + len(case.results))] for row in each}
        for case, each in rows.items()
    }
    assert next(words, None) is None
    return found


def fold(module, rows):
    """Return the results, with poison, or UNDEFINED, by case and row."""
    code = [tool("mlir-translate", "--mlir-to-llvmir", text=_lower(module))]
    for i, each in enumerate(rows.values()):
        calls = (", ".join(f"i64 {word}" for word in _padded(row)) for row in each)
        body = "".join(f"call void @case{i}({args}) alwaysinline\n" for args in calls)
        code.append(f"define void @rows{i}() {{\n{body}ret void }}\n")
    folded = tool("opt", "-S", "-passes=always-inline,instsimplify", text="".join(code))
    printed = re.findall(r"@printU64\(i64 (.*)\)", folded[folded.index("@rows0(") :])
    return {
        case: {row: _outcome(case, row, each) for row in each}
        for case, each in _by_row(printed, rows).items()
    }


def _outcome(case, row, printed):
    broken, *results = printed[row]
    if case.op in DIVISIONS:
        # LLVM folds undefined behaviour to poison. A poison operand counts as the worst number.
        worst = 1 << width(case.operands[0]) - 1, 0
        stand_in = tuple(
            w if x is POISON else x for w, x in zip(worst, row, strict=True)
        )
        if printed[stand_in][0] != 0:  # the quotient overflows, or there is none
            return UNDEFINED
    return [POISON] * len(results) if broken == 1 else results


def run(module, rows):
    """Return the results by case and row. No row may have poison or undefined behaviour."""
    table = [word for each in rows.values() for row in each for word in _padded(row)]
    words = f"memref<{len(table)}xi64>"
    data = b"".join(word.to_bytes(8, "little") for word in table).hex()
    calls, end = [], 0
    for i, each in enumerate(rows.values()):
        start, end = end, end + 3 * len(each)
        calls.append(f"""
            %f{i} = func.constant @case{i} : {_CASE}
            %s{i} = arith.constant {start} : index
            %e{i} = arith.constant {end} : index
            func.call @each(%f{i}, %s{i}, %e{i}) : ({_CASE}, index, index) -> ()""")
    driver = f"""
        memref.global constant @table : {words} = dense<"0x{data}">
        func.func @each(%case: {_CASE}, %start: index, %end: index) {{
          %table = memref.get_global @table : {words}
          %one = arith.constant 1 : index
          %three = arith.constant 3 : index
          scf.for %i = %start to %end step %three {{
            %j = arith.addi %i, %one : index
            %k = arith.addi %j, %one : index
            %x = memref.load %table[%i] : {words}
            %y = memref.load %table[%j] : {words}
            %z = memref.load %table[%k] : {words}
            func.call_indirect %case(%x, %y, %z) : {_CASE}
          }}
          return
        }}
        func.func @main() {{ {"".join(calls)}
          return
        }}"""
    lib = Path(shutil.which("mlir-runner")).resolve().parent.parent / "lib"
    printed = tool(
        "mlir-runner",
        "--entry-point-result=void",
        f"--shared-libs={next(lib.glob('libmlir_c_runner_utils.*'))}",
        "--mattr=-avx512bf16,-avxneconvert",  # these flush a subnormal bf16 to zero
        text=_lower(module + driver),
    )
    return {
        case: {row: results for row, (_, *results) in each.items()}
        for case, each in _by_row(printed.split(), rows).items()
    }

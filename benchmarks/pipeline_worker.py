"""One side of pipelines.py. For each line of input, it times the pipeline once more."""

import sys
from hashlib import sha256
from pathlib import Path

import dslc
from benchmarks.timing import cpu_time
from dslc.ssa.ir import Function

source, name, *paths = sys.argv[1:]
assert Path(dslc.__file__).parent.parent.samefile(source), dslc.__file__
target = dslc.load_target(name)
texts = [Path(path).read_text("utf-8") for path in paths]


def optimize(functions: list[Function]) -> None:
    for function in functions:
        target.optimize(function)


output = sha256()
for function in map(target.parse, texts):  # this warms it up too
    target.optimize(function, [step for step in target.pipeline if step != "schedule"])
    output.update(str(function).encode())
print(output.hexdigest(), flush=True)
for _ in sys.stdin:
    print(cpu_time(optimize, list(map(target.parse, texts)), collect=True), flush=True)

"""Records what a corpus's scalar functions return when Go itself runs them.

Needs linux/amd64. Writes NAME.json beside NAME.ssa: a list of [arguments, results],
each number a bit pattern of its type's width; results is null for a panic.
"""

from __future__ import annotations

import json
import random
import re
import struct
import subprocess
import tempfile
from pathlib import Path

from benchmarks.corpus.shapes import SIZES, split_types
from benchmarks.corpus.toolchain import compiler, go, load, package_name

CASES = 20
REGISTERS = 9  # beyond these, Go passes a struct differently from its fields
FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e30, float("inf"), float("nan"))
# Go 1.26.3 miscompiles these for amd64: (x+x)<<31 gives x, and x>>0|y<<0 is not x|y.
MISCOMPILED = {
    "file/shift.check128bitShifts",
    "file/shift.lshConst32x31Add",
    "file/shift.lshConst64x63Add",
}
MAIN = """
func call(f func([]uint64), args []uint64) {
	defer func() {
		if recover() != nil { println("panic") }
	}()
	f(args)
}
func put[T any](x uint64) T { return *(*T)(unsafe.Pointer(&x)) }
func get[T any](x T) (r uint64) { *(*T)(unsafe.Pointer(&r)) = x; return }
func main() {
	for _, line := range os.Args[2:] {
		var args []uint64
		for _, word := range strings.Fields(line) {
			x, _ := strconv.ParseUint(word, 10, 64)
			args = append(args, x)
		}
		call(table[os.Args[1]], args)
	}
}
"""


def sample(rng: random.Random, of: str) -> int:
    bits = 8 * SIZES[of]
    if of == "bool":
        return rng.getrandbits(1)
    if of.startswith("float"):
        x = rng.choice((rng.choice(FLOATS), rng.uniform(-2, 2), rng.uniform(-1e6, 1e6)))
        return int.from_bytes(struct.pack("<d" if bits == 64 else "<f", x), "little")
    edge = rng.choice((0, 1 << (bits - 1), 1 << rng.randrange(bits)))
    small, wide = rng.randrange(70), rng.getrandbits(bits)
    return rng.choice((edge + rng.randint(-1, 1), small, wide)) % (1 << bits)


def domains(text: str, params: list[str]) -> list[str]:
    """The types to draw inputs from: a carry is only defined for 0 and 1."""
    carries = re.findall(r"= (?:Add64carry|Sub64borrow) .* (v\d+)\n", text)
    args = re.findall(r"(v\d+) = Arg <\w+> \[(\d+)\]", text)
    bits = {int(index) for value, index in args if value in carries}
    return ["bool" if i in bits else of for i, of in enumerate(params)]


def wrapper(i: int, name: str, params: list[str], results: list[str]) -> str:
    """Go source that calls a function, exported or not, by its linker name."""
    args = ", ".join(f"put[{of}](a[{n}])" for n, of in enumerate(params))
    names = [f"r{n}" for n in range(len(results))]
    return f"""
//go:linkname f{i} {name}
func f{i}({", ".join(params)}) ({", ".join(results)})
func init() {{ table["{name}"] = func(a []uint64) {{
	{", ".join(names)} := f{i}({args})
	println({", ".join(f"get({r})" for r in names)})
}} }}
"""


def link(work: Path, targets: list[str], wrappers: list[str]) -> Path:
    packages = [target for target in targets if not target.endswith(".go")]
    config = load("amd64", [*packages, "os", "strconv", "strings"])[1]
    for target in sorted(set(targets) - set(packages)):
        (folder := work / Path(target).stem).mkdir()
        command, files = compiler("amd64", target, folder)
        go("amd64", *command, *map(str, files))
        config += (folder / "importcfg").read_text().splitlines()
        config.append(f"packagefile {package_name(target)}={folder / 'out.a'}")
    imports = [f'import _ "{package_name(target)}"' for target in targets]
    imports.append('import ("os"; "strconv"; "strings"; "unsafe")')
    table = "var table = map[string]func([]uint64){}"
    source, archive, program = work / "main.go", work / "main.a", work / "main"
    source.write_text("\n".join(["package main", *imports, table, MAIN, *wrappers]))
    # The linker refuses the `importmap` lines of a package that uses vendored ones.
    packaged = (line for line in config if line.startswith("packagefile"))
    (work / "cfg").write_text("\n".join(packaged))
    cfg = f"-importcfg={work / 'cfg'}"
    go("amd64", "tool", "compile", "-p=main", cfg, f"-o={archive}", str(source))
    go("amd64", "tool", "link", "-checklinkname=0", cfg, f"-o={program}", str(archive))
    return program


def run(program: Path, name: str, cases: list[list[int]]) -> list[str]:
    """Return one JSON pair per case, leaving out the cases that do not finish."""
    command = [str(program), name, *(" ".join(map(str, case)) for case in cases)]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=1)
    except subprocess.TimeoutExpired:
        if len(cases) == 1:
            return []
        return [pair for case in cases for pair in run(program, name, [case])]
    return [
        json.dumps([case, None if line == b"panic" else [*map(int, line.split())]])
        for case, line in zip(cases, done.stderr.splitlines(), strict=True)
    ]


def record(out: Path, targets: list[str]) -> int:
    """Record the functions that `build` wrote to `out`. Return how many could be."""
    files: dict[str, list[Path]] = {}
    signatures = {}
    for path in sorted(out.glob("*.ssa")):
        text = path.read_text("utf-8")
        header = re.match(r"(\S+) func\((.+)\) \((.+)\)", text)
        if header and header[1] not in MISCOMPILED and not re.search(r"\bptr\b", text):
            params, results = split_types(header[2]), split_types(header[3])
            if max(len(params), len(results)) <= REGISTERS:
                signatures[header[1]] = params, results
                files.setdefault(header[1], []).append(path)
    if not files:
        return 0
    prefixes = {re.sub(r"\.[^/]*$", "", name) for name in files}
    targets = [target for target in targets if package_name(target) in prefixes]
    wrappers = [wrapper(i, name, *signatures[name]) for i, name in enumerate(files)]
    with tempfile.TemporaryDirectory() as tmp:
        program = link(Path(tmp), targets, wrappers)
        for name, (params, _) in signatures.items():
            rng = random.Random(name)
            types = domains(files[name][0].read_text("utf-8"), params)
            cases = [[sample(rng, of) for of in types] for _ in range(CASES)]
            text = "[\n" + ",\n".join(run(program, name, cases)) + "\n]\n"
            for path in files[name]:
                path.with_suffix(".json").write_text(text)
    return len(files)

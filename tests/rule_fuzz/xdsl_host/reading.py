"""Reads a module of `modules.py` back as a function of dslc's own, without the binding."""

from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnitAttr, VectorType

from tests.rule_fuzz.xdsl_host.modules import PREDICATES


def read(module):
    """What `test.op` takes is returned too. A use that its value does not dominate raises."""
    return _Reader(module.body.block.first_op).text


def is_vector(value):
    return isinstance(value.type, VectorType)


def _type(value):
    text = str(value.type)
    return text if text == "index" else text.replace("i", "int").replace("f", "float")


def _op(op):
    """Its name, and its payloads."""
    name, found = op.name, []
    for key, held in op.properties.items():
        if key == "value":
            suffix = ".float" * isinstance(held, FloatAttr)
            return name + suffix, f"[{held.value.data}]".replace("nan", "NaN")
        if key == "keys":
            return name, f"{{[{','.join(map(str, held.get_values()))}]}}"
        if key == "predicate":
            found.append(f"predicate={PREDICATES[name][held.value.data]}")
        elif isinstance(held, IntegerAttr):
            found.append(f"{key}={held.value.data}")
        elif isinstance(held, UnitAttr):
            found.append(f"{key}=true")
        else:
            found += sorted(f"{flag.value}=true" for flag in held.data)
    aux = ",".join(found).removeprefix("predicate=" * (name == "arith.cmpi"))
    return name, aux and f"{{{aux}}}"


class _Reader:
    def __init__(self, function):
        self.lines, self.types, self.shown = [], {}, []
        scalars = [x for x in function.args[3:] if not is_vector(x)]
        names = dict.fromkeys(function.args)
        names |= {x: self.add("Arg", _type(x), f"[{i}]") for i, x in enumerate(scalars)}
        results = self.block(function.body.first_block, names) + self.shown
        types = [self.types[name] for name in results]
        whole = self.add("MakeResult", ",".join(types), *results)
        head = f"f func({', '.join(map(_type, scalars))}) ({', '.join(types)})"
        self.text = "\n  ".join([head, "b1:", *self.lines, f"Ret {whole}"]) + "\n"

    def add(self, op, of, *rest):
        name = f"v{len(self.lines) + 1}"
        self.lines.append(" ".join([name, "=", op, f"<{of}>", *filter(None, rest)]))
        self.types[name] = of
        return name

    def block(self, block, names, given=()):
        """Return what it yields. The first region of each op is taken to run once."""
        names = names | dict(zip(block.args, given, strict=False))
        for op in block.ops:
            operands = [names[x] for x in op.operands]
            if op.successors:
                return self.block(op.successors[0], names, operands)
            if op is block.last_op:
                return operands
            if op.regions:
                results = self.block(op.regions[0].block, names, operands[2:])
            elif not op.results:
                self.shown += operands
                results = []
            else:
                results = self.operation(op, operands)
            names.update(zip(op.results, results, strict=True))

    def operation(self, op, operands):
        if is_vector(op.results[0]):
            return [None] * len(op.results)
        (name, payloads), types = _op(op), [*map(_type, op.results)]
        whole = self.add(name, ",".join(types), payloads, *operands)
        if len(types) == 1:
            return [whole]
        return [self.add(f"Select{i}", of, whole) for i, of in enumerate(types)]

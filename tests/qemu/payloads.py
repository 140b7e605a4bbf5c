"""Draws the payloads that an op allows and that its instructions can encode."""

from dslc.model import types
from dslc.model.expressions import variables
from tests import samples

ENOUGH = 160
TRIES = 1500


def candidate(rng, of, live):
    """A value of the expression type `of`, shaped like some instruction's immediate."""
    match of:
        case types.IntType():
            pattern = immediate(rng)
            return samples.signed(pattern, of.bits) if of.signed else pattern & of.max
        case types.FloatType():
            return samples.floating(rng, of.bits)
        case types.RecordType():
            fields = (field(rng, part, live) for part in of.fields.values())
            return live.record(of, *fields)
        case types.EnumType():
            return rng.choice(of.members)
        case types.BOOL:
            return rng.random() < 0.5
        case types.SYM:
            return None
    raise NotImplementedError(f"no way to draw a payload of type {of}")


def field(rng, of, live):
    if isinstance(of, types.IntType):
        return rng.choice((rng.randrange(5), 8 << rng.randrange(4), rng.randrange(65)))
    return candidate(rng, of, live)


def immediate(rng):
    match rng.randrange(7):
        case 0:
            return samples.integer(rng, 64)
        case 1:
            return samples.signed(samples.integer(rng, 32), 32)
        case 2:  # a short field, perhaps scaled or shifted
            bits = rng.choice((7, 9, 12, 16))
            number = samples.integer(rng, bits)
            number = rng.choice((number, samples.signed(number, bits)))
            return number << rng.choice((0, 0, 0, 1, 2, 3, 12, 16))
        case 3:  # a repeated run of ones
            bits = 2 << rng.randrange(6)
            return samples.ones(rng, bits) * ((1 << 64) // ((1 << bits) - 1))
        case 4:  # a small constant above an offset
            return rng.randrange(65) << 32 | samples.integer(rng, 32)
    # Bit positions, packed one to a byte.
    width = rng.choice((32, 64))
    packed = [
        rng.choice((width, rng.randrange(width), rng.randrange(width)))
        for _ in range(3)
    ]
    return int.from_bytes(bytes([*packed, rng.choice((0, width))]), "little")


def systematic(of, live):
    """The values that are tried before any is drawn."""
    if of is types.OP:
        return live.ops
    if isinstance(of, types.IntType):
        return range(-1 if of.signed else 0, 65)
    return ()


def draw(rng, op, live):
    """Return distinct bindings of the op's payloads, and the invariants left to operands."""
    declared = {
        payload.name: payload.type for payload in (op.auxint, op.aux) if payload
    }
    (instance,) = op.instances
    clauses = (*instance.requires, *instance.encodes)
    own = [clause for clause in clauses if variables(clause) <= declared.keys()]
    rest = [clause for clause in clauses if clause not in own]
    if not declared:
        return [{}], rest
    first, *others = declared.values()
    listed = list(systematic(first, live))
    allowed = {}
    for _ in range(len(listed) if first is types.OP else TRIES):
        values = (listed.pop() if listed else candidate(rng, first, live),)
        values += tuple(candidate(rng, of, live) for of in others)
        bindings = dict(zip(declared, values, strict=True))
        if values not in allowed and all(live.evaluate(c, bindings) for c in own):
            allowed[values] = bindings
            if len(allowed) == ENOUGH:
                break
    return list(allowed.values()), rest

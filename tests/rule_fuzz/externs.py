"""The Python behind the fuzzer's externs. It lets the judge see effects and `undefined`."""

observe = print
salt = 0


def noted(x):
    observe(x)
    return x


def salted(junk):
    """`junk` is undefined, so any other number is as right."""
    return junk ^ salt


def same(x):
    return x


def number(thing):
    """Tells apart objects that Python takes for equal, such as 0.0 and -0.0."""
    return int.from_bytes(repr(thing).encode()[:7], "little")

"""Floats as text, the way Go prints them. They are held as bit patterns."""

from __future__ import annotations

import math

from dslc.ssa.arith import decode, encode, pattern_of


def format_float(pattern: int, bits: int) -> str:
    """Return the shortest `%g` of the value as a float64. An odd NaN shows its bits."""
    value = decode(pattern, bits)
    if math.isnan(value):
        return "NaN" if pattern == encode(math.nan, bits) else f"NaN({pattern:#x})"
    if math.isinf(value):
        return "+Inf" if value > 0 else "-Inf"
    text = repr(value).removesuffix(".0")
    if "e" in text or abs(value) < 1e6:
        return text
    digits = text.lstrip("-").replace(".", "").rstrip("0")
    exponent = len(text.lstrip("-").partition(".")[0]) - 1
    mantissa = f"{digits[0]}.{digits[1:]}".rstrip(".")
    return f"{'-' if value < 0 else ''}{mantissa}e+{exponent:02}"


def parse_float(text: str, bits: int) -> int:
    """Raise ValueError if `text` is no float, and OverflowError if it is too large."""
    if text.startswith("NaN(") and text.endswith(")"):
        pattern = int(text[4:-1], 16)
        if pattern >> abs(bits) or not math.isnan(decode(pattern, bits)):
            raise ValueError(text)
        return pattern
    value = float.fromhex(text) if "0x" in text.lower() else float(text)
    if math.isinf(value) and "inf" not in text.lower():
        raise OverflowError(text)
    return pattern_of(value, bits)

"""What an op's auxint or aux may hold, and how that is written as text."""

from __future__ import annotations


class Payload:
    pass


INT8, INT16, INT32, INT64 = Payload(), Payload(), Payload(), Payload()
SYM = Payload()

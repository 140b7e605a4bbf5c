"""The corpus's hash functions, once lowered, agree with Python's own."""

import hashlib
import random
import struct
import zlib
from functools import cache

import pytest

import dslc
from tests.support import shared

STD = shared("corpus") / "std"
STATE, DATA = 8, 9001  # addresses; the data is not aligned
LENGTHS = (0, 1, 3, 4, 15, 16, 17, 55, 56, 64, 200)
TARGETS = [("ARM64", ()), *(("PPC64", (("power", power),)) for power in (8, 9, 10))]

pytestmark = pytest.mark.parametrize("machine", TARGETS, ids=str)


@cache
def compiled(machine, name):
    target = dslc.load_target(machine[0], **dict(machine[1]))
    function = target.parse((STD / f"{name}.ssa").read_text("utf-8"))
    target.optimize(function)
    return lambda memory, *args: target.run(function, args, memory)


def messages(*longer):
    return [random.Random(length).randbytes(length) for length in (*LENGTHS, *longer)]


def place(memory, data):
    """Put `data` at the very end of memory, so that reading past it panics."""
    memory[DATA:] = data
    return DATA, len(data), len(data)


def test_md5(machine):
    for message in messages():
        padded = (
            message
            + b"\x80"
            + bytes((55 - len(message)) % 64)
            + struct.pack("<Q", 8 * len(message))
        )
        memory = bytearray(DATA)
        compiled(machine, "crypto_md5.digest.Reset")(memory, STATE)
        compiled(machine, "crypto_md5.blockGeneric")(
            memory, STATE, *place(memory, padded)
        )
        assert memory[STATE : STATE + 16] == hashlib.md5(message).digest()


def test_adler32(machine):
    update, memory = compiled(machine, "hash_adler32.update"), bytearray(DATA)
    # The sums are reduced every 5,552 bytes, just before they could overflow.
    for message in [*messages(), b"\xff" * 6000]:
        assert update(memory, 1, *place(memory, message)) == [zlib.adler32(message)]


@pytest.mark.parametrize("update", ["simpleUpdate", "slicingUpdate"])
def test_crc32(machine, update):
    memory = bytearray(DATA)
    compiled(machine, "hash_crc32.simplePopulateTable")(memory, 0xEDB88320, STATE)
    first = table = struct.unpack_from("<256I", memory, STATE)
    for slice_number in range(1, 8):
        table = [first[crc & 0xFF] ^ crc >> 8 for crc in table]
        struct.pack_into("<256I", memory, STATE + 1024 * slice_number, *table)
    for message in messages(1000):
        result = compiled(machine, f"hash_crc32.{update}")(
            memory, 7, STATE, *place(memory, message)
        )
        assert result == [zlib.crc32(message, 7)]

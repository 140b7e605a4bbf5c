"""`dslc verify --go` on Go 1.26.3's AMD64 and RISCV64 files, and the faults found there."""

import shutil
import subprocess
from collections import defaultdict

import pytest

from tests.go.test_go_files import build, verified
from tests.support import need

# The number of rules, the least share proved, and the lines that miscompile.
FILES = {
    "AMD64": (1953, 0.8, {736, 758, 831, 912, 1125, 1296, 1325, 1367}),
    "AMD64latelower": (9, 1, set()),
    "AMD64splitload": (33, 1, set()),
    "RISCV64": (667, 0.88, {627, 629, 631, 632, 693, 696}),
    "RISCV64latelower": (16, 1, set()),
}


@pytest.mark.parametrize("stem", FILES)
def test_the_share_proved_and_the_known_faults(stem):
    count, share, faults = FILES[stem]
    records, lines = verified(stem), defaultdict(list)
    for record in records:
        lines[record["verdict"]].append(record["line"])
    assert len(records) == count
    assert len(lines["proved"]) >= share * count
    assert len(lines["refuted"]) <= 0.04 * count
    assert faults <= set(lines["refuted"])


@pytest.mark.parametrize(
    ("arch", "emulator", "wrong"),
    [
        (
            "amd64",
            "qemu-x86_64",
            "doubled doubledWord funnelRight funnelLeft twiceMinimum "
            "lowWord addWord orWord shiftWord scaleWord",
        ),
        (
            "riscv64",
            "qemu-riscv64",
            "shiftByNothing doubledSign spilledProduct spilledQuotient "
            "spilledRemainder spilledRotation",
        ),
    ],
)
def test_go_miscompiles(tmp_path, arch, emulator, wrong):
    need(shutil.which(emulator), f"needs {emulator}")
    build("machines.go", arch, tmp_path).check_returncode()
    command = [emulator, tmp_path / "program"]
    lines = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert [line.split()[0] for line in lines.splitlines()] == wrong.split()

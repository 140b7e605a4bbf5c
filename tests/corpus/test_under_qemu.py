"""The corpus gives Go's outputs on the real instruction sets."""

import pytest

from tests.corpus.inputs import ENTRIES, trials
from tests.qemu.functions import differences, lowered
from tests.qemu.machines import ARM64, PPC64
from tests.support import EVERYTHING

SHARES = 16  # of the corpus, each one program


@pytest.mark.parametrize("machine", [ARM64(), PPC64(power=9)], ids=lambda m: m.name)
@pytest.mark.parametrize("share", range(SHARES if EVERYTHING else 1))
def test_functions_run_under_qemu(machine, share):
    entries = ENTRIES[machine.name][share::SHARES]
    cases = [(lowered(machine, each.text()), trials(each.path)) for each in entries]
    assert differences(machine, cases) == []

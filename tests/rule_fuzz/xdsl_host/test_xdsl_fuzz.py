"""A quick run of the family `xdsl`, and proof that it sees a binding's faults."""

import importlib.util

from tests import support

support.need(importlib.util.find_spec("xdsl"), "needs the extra `xdsl`")

from dslc.emit.binding import XdslBinding  # noqa: E402
from dslc.hosts.xdsl import attributes  # noqa: E402
from tests.rule_fuzz.xdsl_host.campaign import LAWS, run_seed  # noqa: E402


def symptoms(text, **choices):
    laws = [law for law in LAWS if text in ";".join(law)]
    return {harm.verdict.symptom for harm in run_seed(0, laws=laws, **choices).harms}


def test_accepted_rules_do_no_harm():
    tally = run_seed(0, size=40, open_share=0)
    assert [(harm.text, harm.verdict.detail) for harm in tally.harms] == []
    assert tally.crashes == []
    assert len(tally.fired) > 20


def test_a_binding_that_adds_flags_is_caught(monkeypatch):
    write = attributes.write

    def with_flags(form, cls, values):
        return write(form, cls, values | {"nuw": True} if "nuw" in values else values)

    monkeypatch.setattr(attributes, "write", with_flags)
    assert symptoms("(subi x #c)", size=4, open_share=0) == {"new poison"}


def test_a_result_that_xdsl_refuses_is_caught(monkeypatch):
    monkeypatch.setattr(XdslBinding, "may_refuse", lambda *_: False)
    assert symptoms(";; (Both x y)", size=2, open_share=1) == {
        "crash (VerifyException)"
    }

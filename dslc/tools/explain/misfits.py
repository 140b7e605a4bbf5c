"""Says why no declared op describes a host's value."""

from __future__ import annotations

from typing import Any

from dslc.hosts import Host


def misfit(host: Host, value: Any) -> str:
    """Return the cause, or nothing if the host does not even name the value."""
    if (name := host.name(value)) is None:
        return ""
    if (form := host.forms.get(name)) is None:
        return f"the host calls it `{name}`, which is not declared"
    declared, given = form.payloads(), {**form.defaults, **host.attributes(value)}
    if extra := next((key for key in given if key not in declared), None):
        known = ", ".join(f"`{key}`" for key in declared) or "none"
        return f"the host gives the attribute `{extra}`, but `{name}` declares {known}"
    for key, payload in declared.items():
        if key not in given:
            return f"the host gives no `{key}`, which `{name}` needs"
        if type(given[key]) is object:  # a binding's mark for what no payload can hold
            return "the host cannot describe its attributes"
        if form.pack(given) is None and not payload.holds(given[key]):
            return f"its `{key}` is not {payload.description}"
    operands = host.operands(value)
    if host.widths(form.op, *map(host.type, (value, *operands))) is None:
        return f"its types or its number of operands do not fit `{name}`"
    return "" if form.is_unrestricted else f"it breaks what `{name}` requires"

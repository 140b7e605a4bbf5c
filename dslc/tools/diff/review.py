"""Collects the changes to a project since a git revision, and their effects."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from dslc.diagnostics import count, errors_in, suggest
from dslc.errors import DslcError
from dslc.project.analysis import Analysis
from dslc.project.live import load_config
from dslc.project.project import Project, TargetConfig, display_name
from dslc.project.revision import Revision, checked_out
from dslc.syntax.files import read_source
from dslc.tools.diff.changes import Entry, Section, compare, version_of
from dslc.tools.diff.effects import Effects, measure


class Review(NamedTuple):
    sections: list[Section]
    effects: list[Effects]
    notes: list[str]
    past: Revision

    def place(self, entry: Entry) -> str:
        """Return `file:line`, with an old entry's file named as in the repository."""
        if entry.origin is None:
            return ""
        path = Path(entry.origin.source.name).absolute()
        if path.is_relative_to(self.past.copy):
            path = self.past.repository / path.relative_to(self.past.copy)
        return f"{display_name(path)}:{entry.origin.line}"


def review(
    project: Project, revision: str, target: str | None, corpus: Path | None
) -> Review:
    now, targets = Analysis(), _targets(project, target)
    new = {name: version_of(config, now) for name, config in targets.items()}
    now.raise_errors()
    with checked_out(project, revision) as past:
        earlier = _targets(past.project, target)
        if target and not (targets or earlier):
            hint = suggest(
                target, project.targets, f"it has {', '.join(project.targets)}"
            )
            raise DslcError(f"the project has no target named `{target}`; {hint}")
        # As unsaved texts, these short-lived files stay out of the cache.
        files = past.project.files() if past.project else []
        then = Analysis({path: read_source(path).text for path in files})
        old = {name: version_of(config, then) for name, config in earlier.items()}
    sections = [
        section
        for name in {**new, **old}
        for section in compare(name, old.get(name, {}), new.get(name, {}))
    ]
    found = Review(sections, [], [], past)
    if past.outside:
        names = ", ".join(map(display_name, past.outside))
        found.notes.append(f"Outside the repository, so not compared: {names}.")
    if errors := errors_in(then.diagnostics):
        found.notes.append(
            f"{revision} has {count(len(errors), 'error')}. The rules with one count as "
            f"absent there{', and no functions are compared' * bool(corpus)}."
        )
        return found
    touched = {section.target for section in sections}
    for name, config in targets.items():
        affected = touched.intersection(each.name for each in config.lineage())
        if corpus and affected and name in earlier and target in (None, name):
            versions = load_config(earlier[name], then), load_config(config, now)
            found.effects.append(
                measure(versions[0].load(), versions[1].load(), corpus)
            )
    return found


def _targets(project: Project | None, name: str | None) -> dict[str, TargetConfig]:
    """Return the project's targets, or one with those that it extends."""
    own = project.targets if project else {}
    if name is None:
        return own
    lineage = own[name].lineage() if name in own else []
    return {each.name: each for each in lineage if own.get(each.name) is each}

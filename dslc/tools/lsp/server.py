"""The language server: translates between the protocol and `Editor`."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from dslc.check.scope import Scope
from dslc.diagnostics import Diagnostic, Location, Source
from dslc.errors import DslcError
from dslc.syntax.format.formatter import format_source
from dslc.tools.lsp import proving, symbols
from dslc.tools.lsp.editor import Checked, Editor
from dslc.tools.lsp.incremental import items_of
from dslc.tools.lsp.positions import Positions

# In seconds. Keystrokes that queued up are checked as one, and other files after a pause.
_BURST, _PAUSE = 0.005, 0.5
# The server looks at the disk itself, since many editors do not report changes there.
_POLL_INTERVAL = 1.0
_MAX_HOVERED = 8
_positions_in = lru_cache(maxsize=16)(Positions)
_Severity = lsp.DiagnosticSeverity
_SEVERITIES = {
    "error": _Severity.Error,
    **dict.fromkeys(("warning", "unknown", "unsupported"), _Severity.Warning),
    **dict.fromkeys(("proved", "tested", "waived"), _Severity.Hint),
}
_Kind = lsp.CompletionItemKind
_KINDS = {
    "op": _Kind.Constructor,
    "helper": _Kind.Function,
    "constant": _Kind.Constant,
    "type": _Kind.Struct,
    "field": _Kind.Field,
    "keyword": _Kind.Keyword,
}


@dataclass(slots=True)
class _Document:
    path: Path
    opened_with: frozenset[str]  # its items; only others are worth a "proved"
    verdicts: dict[str, proving.ItemVerdict] = field(default_factory=dict)
    proved_in: Scope | None = None  # verdicts lapse when a declaration changes
    saved: Checked | None = None  # waiting for the prover
    prover: asyncio.Task[None] | None = None


class Server(LanguageServer):
    def __init__(self, target: str | None) -> None:
        # pygls applies partial changes by Python's lines, which also end at a form feed.
        super().__init__("dslc", version("dslc"), lsp.TextDocumentSyncKind.Full)
        self.editor = Editor(target)
        self._documents: dict[str, _Document] = {}
        self._due: dict[str, asyncio.TimerHandle] = {}
        self._one_prover = asyncio.Lock()
        triggers = lsp.CompletionOptions(trigger_characters=["(", "."])
        fixes = lsp.CodeActionOptions([lsp.CodeActionKind.QuickFix])
        for method, handler, options in (
            (lsp.INITIALIZED, self._poll_disk, None),
            (lsp.TEXT_DOCUMENT_DID_OPEN, self._open, None),
            (lsp.TEXT_DOCUMENT_DID_CHANGE, self._change, None),
            (lsp.TEXT_DOCUMENT_DID_SAVE, self._save, None),
            (lsp.TEXT_DOCUMENT_DID_CLOSE, self._close, None),
            (lsp.TEXT_DOCUMENT_COMPLETION, self._complete, triggers),
            (lsp.TEXT_DOCUMENT_HOVER, self._hover, None),
            (lsp.TEXT_DOCUMENT_DEFINITION, self._define, None),
            (lsp.TEXT_DOCUMENT_FORMATTING, self._format, None),
            (lsp.TEXT_DOCUMENT_CODE_ACTION, self._fix, fixes),
        ):
            # pygls sets attributes on a handler, which a bound method refuses.
            self.feature(method, options)(partial(handler))

    # Changes

    def _open(self, params: lsp.DidOpenTextDocumentParams) -> None:
        opened = params.text_document
        path = _path_of(opened.uri)
        items = items_of(Source.of(str(path), opened.text))
        texts = frozenset(item.text for item in items)
        self._documents[opened.uri] = _Document(path, texts)
        self._load_buffer(opened.uri)

    def _change(self, params: lsp.DidChangeTextDocumentParams) -> None:
        if params.text_document.uri in self._documents:
            self._load_buffer(params.text_document.uri)

    def _poll_disk(self, _: object = None) -> None:
        asyncio.get_running_loop().call_later(_POLL_INTERVAL, self._poll_disk)
        if self.editor.disk_has_changed():
            self._schedule("")

    def _load_buffer(self, uri: str) -> None:
        text = self.workspace.get_text_document(uri).source
        self.editor.buffers[self._documents[uri].path] = text
        self._schedule(uri)

    def _close(self, params: lsp.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        if not (document := self._documents.pop(uri, None)):
            return
        self.editor.buffers.pop(document.path, None)
        if document.prover:
            document.prover.cancel()
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
        self._schedule(uri)

    def _schedule(self, changed: str) -> None:
        """Check the changed file soon, and later the others, which may depend on it."""
        for timer in self._due.values():
            timer.cancel()
        later = asyncio.get_running_loop().call_later
        self._due = {
            uri: later(_BURST if uri == changed else _PAUSE, self._publish, uri)
            for uri in self._documents
        }

    def _publish(self, uri: str) -> None:
        document = self._documents[uri]
        source, scope, found, _ = self.editor.check(document.path)
        shown = list(map(self._diagnostic, found))
        mistaken = {each.location.line for each in found if each.severity == "error"}
        for item in items_of(source) if scope is document.proved_in else ():
            verdict = document.verdicts.get(item.text)
            if verdict is None or item.line in mistaken:
                continue
            severity = _SEVERITIES.get(verdict.name, _Severity.Error)
            if severity != _Severity.Hint or item.text not in document.opened_with:
                where = self._range(item.locate((0, len(item.text))))
                shown.append(
                    lsp.Diagnostic(
                        where,
                        verdict.message,
                        severity,
                        verdict.name,
                        source="dslc verify",
                    )
                )
        edition = self.workspace.get_text_document(uri).version
        published = lsp.PublishDiagnosticsParams(uri, shown, edition)
        self.text_document_publish_diagnostics(published)

    def _diagnostic(self, found: Diagnostic) -> lsp.Diagnostic:
        message = f"{found.message}\n{found.hint}".rstrip()
        where, severity = self._range(found.location), _SEVERITIES[found.severity]
        return lsp.Diagnostic(where, message, severity, found.code, source="dslc")

    # Proofs

    def _save(self, params: lsp.DidSaveTextDocumentParams) -> None:
        uri = params.text_document.uri
        if not (document := self._documents.get(uri)):
            return
        document.saved = self.editor.check(document.path)
        if document.prover is None or document.prover.done():
            document.prover = asyncio.ensure_future(self._prove(uri, document))

    async def _prove(self, uri: str, document: _Document) -> None:
        """Verify each save. A later one stops no run, as its verdicts are cached."""
        async with self._one_prover:
            while saved := document.saved:
                document.saved = None
                try:
                    # The verdicts do not wait for the search for mends.
                    for mends in False, True:
                        verdicts = await proving.verify(
                            saved.source, saved.target, mends
                        )
                        if document.saved:  # it may have read the later file
                            break
                        document.verdicts, document.proved_in = verdicts, saved.scope
                        self._publish(uri)
                        if all(v.name != "refuted" for v in verdicts.values()):
                            break
                except (DslcError, OSError) as error:
                    message = f"dslc verify could not run: {error}"
                    self.window_show_message(
                        lsp.ShowMessageParams(lsp.MessageType.Warning, message)
                    )

    def _fix(self, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        uri, asked = params.text_document.uri, params.range
        if not (document := self._documents.get(uri)):
            return []
        source, scope, _, _ = self.editor.check(document.path)
        actions = []
        for item in items_of(source) if scope is document.proved_in else ():
            if not ((verdict := document.verdicts.get(item.text)) and verdict.fixes):
                continue
            where = self._range(item.locate((0, len(item.text))))
            if (
                where.start.line <= asked.end.line
                and asked.start.line <= where.end.line
            ):
                actions += [
                    lsp.CodeAction(
                        fix.title,
                        lsp.CodeActionKind.QuickFix,
                        is_preferred=fix is verdict.fixes[0],
                        edit=lsp.WorkspaceEdit({uri: [lsp.TextEdit(where, fix.text)]}),
                    )
                    for fix in verdict.fixes
                ]
        return actions

    # Questions

    def _cursor(self, params: Any) -> tuple[Source, int, Scope]:
        path = _path_of(params.text_document.uri)
        try:
            source, scope, _, _ = self.editor.check(path)
        except DslcError:  # it is neither open nor readable
            return Source(str(path), ""), 0, Scope("")
        return source, self._positions(path).offset(params.position), scope

    def _positions(self, path: Path) -> Positions:
        units = self.workspace.position_codec.client_num_units
        return _positions_in(self.editor.text(path), units)

    def _range(self, place: Location) -> lsp.Range:
        return self._positions(Path(place.file)).range(place)

    def _complete(self, params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
        return [
            lsp.CompletionItem(label, kind=_KINDS[kind], detail=detail or None)
            for label, kind, detail in symbols.completions(*self._cursor(params))
        ]

    def _hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        blocks = []
        for symbol in symbols.symbols_at(*self._cursor(params))[:_MAX_HOVERED]:
            origin = symbol.origin and self.editor.current(symbol.origin)
            blocks.append(symbols.describe(symbol._replace(origin=origin)))
        text = "```dslc\n{}\n```".format("\n\n".join(dict.fromkeys(blocks)))
        content = lsp.MarkupContent(lsp.MarkupKind.Markdown, text)
        return lsp.Hover(content) if blocks else None

    def _define(self, params: lsp.DefinitionParams) -> list[lsp.Location]:
        places = (
            symbols.name_location(symbol, self.editor.current(symbol.origin))
            for symbol in symbols.symbols_at(*self._cursor(params))
            if symbol.origin
        )
        uris = {str(document.path): uri for uri, document in self._documents.items()}
        return [
            lsp.Location(
                uris.get(place.file) or Path(place.file).as_uri(), self._range(place)
            )
            for place in dict.fromkeys(places)
        ]

    def _format(self, params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
        path = _path_of(params.text_document.uri)
        with suppress(DslcError):  # the mistake is on show already
            source = self.editor.source(path)
            if (text := format_source(source)) != source.text:
                end = self._positions(path).position(len(source.text))
                return [lsp.TextEdit(lsp.Range(lsp.Position(0, 0), end), text)]
        return []


def _path_of(uri: str) -> Path:
    return Path(to_fs_path(uri) or re.sub(r"\W", "_", uri)).resolve()

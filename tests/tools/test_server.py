"""`dslc lsp`, driven by pygls's client over standard input and output."""

import asyncio
import sys
from collections import defaultdict

import pytest
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from tests.tools.toy import FOLD, LATE, OPS


class Editor:
    def __init__(self, root):
        self.root, self.texts, self.version = root, {}, 0
        self.published = defaultdict(asyncio.Queue)
        self.client = LanguageClient("test", "1")

        @self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self.published[params.uri].put_nowait(params)

    def uri(self, name):
        return (self.root / name).as_uri()

    async def type(self, name, text):
        """Open or change a file, and return its diagnostics."""
        self.version += 1
        uri = self.uri(name)
        if name in self.texts:
            document = lsp.VersionedTextDocumentIdentifier(self.version, uri)
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(
                lsp.DidChangeTextDocumentParams(document, [change])
            )
        else:
            item = lsp.TextDocumentItem(uri, "dslc", self.version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.texts[name] = text
        return (
            await self.wait(name, lambda got: got.version == self.version)
        ).diagnostics

    async def wait(self, name, holds):
        while not holds(got := await self.published[self.uri(name)].get()):
            pass
        return got

    async def ask(self, method, name, marked):
        """Type a text, and ask at its `‸`."""
        await self.type(name, marked.replace("‸", ""))
        *above, last = marked.partition("‸")[0].split("\n")
        position = lsp.Position(len(above), len(last.encode("utf-16-le")) // 2)
        params = getattr(lsp, f"{method.title()}Params")(
            lsp.TextDocumentIdentifier(self.uri(name)), position
        )
        return await getattr(self.client, f"text_document_{method}_async")(params)

    def save(self, name):
        (self.root / name).write_text(self.texts[name], "utf-8")
        document = lsp.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_save(lsp.DidSaveTextDocumentParams(document))


@pytest.fixture
def drive(toy):
    async def session(script):
        editor = Editor(toy.root)
        client = editor.client
        await client.start_io(sys.executable, "-m", "dslc", "lsp", cwd=toy.root.parent)
        try:
            async with asyncio.timeout(120):
                await client.initialize_async(
                    lsp.InitializeParams(lsp.ClientCapabilities())
                )
                client.initialized(lsp.InitializedParams())
                await script(editor)
        finally:
            await client.shutdown_async(None)
            client.exit(None)
            await client.stop()

    return lambda script: asyncio.run(session(script))


def summary(diagnostics):
    return [(each.range.start.line, each.code) for each in diagnostics]


def test_diagnostics_follow_typing(drive, toy):
    async def script(editor):
        name = "rules/late.rules"
        assert not await editor.type(name, LATE)
        half = "(match (Sub x (Nu\n(match (Nto x)) (result x)\n" + LATE
        assert summary(await editor.type(name, half)) == [
            (0, "unclosed"),
            (1, "unknown-op"),
        ]
        wide = '\ufeff// \u2028\x0c\r\n(Not x) && "😀" == "é" => (Nto x)\r\n'
        (found,) = await editor.type(name, wide)
        assert found.range == lsp.Range(lsp.Position(1, 27), lsp.Position(1, 30))
        assert found.message == "toy has no op named `Nto`\ndid you mean `Not`?"

        assert not await editor.type(
            "rules/toy.ops", OPS + "op (Nto x:bool) bool = x\n"
        )
        await editor.wait(name, lambda got: not got.diagnostics)

        toy.edit("rules/targets.toml", "ops =", "opz =")
        found = await editor.type(name, LATE + "(Not\n")
        assert summary(found) == [(0, "config"), (3, "unclosed")]
        assert "no such key" in found[0].message

    drive(script)


def test_a_file_outside_the_project_gets_the_target_that_fits(drive):
    async def script(editor):
        found = await editor.type("my.rules", "(Add64 x (Const64 [0])) => y\n")
        assert ["`y`" in each.message for each in found] == [True]
        assert not await editor.type("my.rules", "(Add x (Num [0])) => x\n")

    drive(script)


def test_completion(drive):
    cases = {
        "(match (Add x (‸": ("Num", "isPowerOfTwo"),
        "(‸": ("match", "ctz"),
        "(match (Sh(l|r) x))\n(result (N‸))": ("Num", "ctz"),
        "(match (Num [c])) (cond c > 0 && (is‸": ("isPowerOfTwo", "If"),
        "(Num [c]) && isPowerOfTwo(‸": ("ctz", "If"),
        "(Num [c]) && c > 0 => (‸": ("Add", "ctz"),
        "(Num [‸]) => x": ("ctz", "match"),
        "(Not x) && x.U‸": ("Uses", "Num"),
        "(Not x) && config.‸": ("fast", "Uses"),
        "(Num <typ.‸": ("Int64", "Uses"),
    }

    async def script(editor):
        for text, (wanted, unwanted) in cases.items():
            items = await editor.ask("completion", "rules/late.rules", LATE + text)
            details = {item.label: item.detail for item in items}
            assert wanted in details and unwanted not in details, text
            assert details.get("Num", "(Num [c])") == "(Num [c])"
        assert not await editor.ask("completion", "rules/late.rules", "// (‸")

    drive(script)


def test_hover_and_definition(drive):
    async def script(editor):
        async def hover(text):
            found = await editor.ask("hover", "rules/late.rules", text)
            return found and found.contents.value

        async def definition(text):
            found = await editor.ask("definition", "rules/late.rules", text)
            return [
                (each.uri, each.range.start.line, each.range.start.character)
                for each in found
            ]

        assert (
            await hover("(match (A‸dd x")
            == "```dslc\n// The sum, which wraps.\nop (Add x:int64 y:int64) int64  commutative  = x + y\n```"
        )
        family = await hover("(S‸h(l|r) [0] x) => x")
        assert "op (Shl " in family and "op (Shr " in family
        assert "Shl" not in await hover("(Sh(l|‸r) [0] x) => x")
        assert "n&(n-1) == 0" in await hover(
            '(Num [c]) && "😀" != "" && ‸isPowerOfTwo(c) => (Num [1])'
        )
        assert "ctz(a fixed-width integer)" in await hover(
            "(Num [c]) => (Num [c‸tz(c)])"
        )
        assert await hover("(Not ‸x) => x") is None

        ops = editor.uri("rules/toy.ops")
        assert await definition("(Mu‸l x y) => x") == [(ops, 4, 4)]
        await editor.type("rules/toy.ops", "\n\n" + OPS)
        assert await definition("(Mu‸l x y) => x") == [(ops, 6, 4)]
        assert await definition("(Not x) && config.fa‸st => x") == [(ops, 15, 7)]
        own = "const k = 1\n(Num [k‸]) => (Num [0])"
        assert await definition(own) == [(editor.uri("rules/late.rules"), 0, 6)]

    drive(script)


def test_formatting(drive):
    async def script(editor):
        name = "rules/late.rules"
        params = lsp.DocumentFormattingParams(
            lsp.TextDocumentIdentifier(editor.uri(name)), lsp.FormattingOptions(2, True)
        )
        await editor.type(name, "(Not  (Not x))\n=>x // 😀")
        (edit,) = await editor.client.text_document_formatting_async(params)
        assert edit.new_text == "(Not (Not x)) => x // 😀\n"
        assert edit.range == lsp.Range(lsp.Position(0, 0), lsp.Position(1, 9))
        await editor.type(name, "(Not  (Not")
        assert not await editor.client.text_document_formatting_async(params)

    drive(script)


def test_saving_proves_the_changed_rules_without_blocking(drive):
    async def script(editor):
        name = "rules/fold.rules"
        await editor.type(name, FOLD)
        text = "(Not (Not x)) => x\n(Sub (Num [0]) x) => x\n" + FOLD
        await editor.type(name, text)
        editor.save(name)
        # Answered before the prover is done.
        assert not await editor.type(name, "\n" + text)
        found = (await editor.wait(name, lambda got: got.diagnostics)).diagnostics
        assert summary(found) == [(1, "proved"), (2, "refuted")]
        assert "x = " in found[1].message
        mended = await editor.type(
            name, text.replace("(Num [0]) x) =>", "x (Num [0])) =>")
        )
        assert summary(mended) == [(0, "proved")]
        await editor.type("rules/toy.ops", OPS.replace("= !x", "= true"))
        await editor.wait(name, lambda got: not got.diagnostics)

    drive(script)


@pytest.mark.parametrize(
    ("wrong", "mended"),
    [
        (
            "(Sub (Sub x y) x) => (Sub y (Num [0])) // é",
            "(Sub (Sub x y) x) => (Sub (Num [0]) y) // é",
        ),
        (
            "(Sub x (Sub x (Num [$(1|2)]))) => (Num [1])",
            "(Sub x (Sub x (Num [1]))) => (Num [1])\n(Sub x (Sub x (Num [2]))) => (Num [2])",
        ),
    ],
)
def test_a_mend_is_a_quick_fix(drive, wrong, mended):
    async def script(editor):
        name = "rules/fold.rules"
        await editor.type(name, f"(Not (Not x)) => x\n{wrong}\n")
        editor.save(name)

        async def actions(line):
            place = lsp.Range(lsp.Position(line, 3), lsp.Position(line, 3))
            document = lsp.TextDocumentIdentifier(editor.uri(name))
            params = lsp.CodeActionParams(document, place, lsp.CodeActionContext([]))
            return await editor.client.text_document_code_action_async(params)

        while not (found := await actions(1)):
            await asyncio.sleep(0.1)
        ((edit,),) = found[0].edit.changes.values()
        assert edit.range.start == lsp.Position(1, 0)
        assert edit.new_text + wrong[edit.range.end.character :] == mended
        assert not await actions(0)

    drive(script)


def test_externs_are_never_imported(drive, toy):
    toy.write("helpers.py", "open(__file__ + '.ran', 'w')\n")
    toy.write("rules/toy.ops", OPS + 'extern func odd(n int64) bool = "helpers:odd"\n')

    async def script(editor):
        text = "(Num [c]) && od‸d(c) => (Num [0])"
        assert (
            "helpers:odd"
            in (await editor.ask("hover", "rules/late.rules", text)).contents.value
        )

    drive(script)
    assert not (toy.root / "helpers.py.ran").exists()


def test_changes_on_disk_are_noticed(drive, toy):
    async def script(editor):
        async def codes_become(*codes):
            await editor.wait(
                name, lambda got: tuple(d.code for d in got.diagnostics) == codes
            )

        name = "rules/late.rules"
        found = await editor.type(name, "(Not (Nto x)) => x\n")
        assert summary(found) == [(0, "unknown-op")]
        toy.write("rules/toy.ops", OPS + "op (Nto x:bool) bool = !x\n")
        await codes_become()
        toy.edit("rules/targets.toml", '"toy.ops"', '"new.ops"')
        await codes_become("config")
        toy.write("rules/new.ops", OPS)
        await codes_become("unknown-op")

    drive(script)


def test_questions_about_a_file_that_is_not_open(drive):
    async def script(editor):
        client, at = editor.client, lsp.Position(0, 9)
        closed, missing = (
            lsp.TextDocumentIdentifier(editor.uri(f"rules/{name}.rules"))
            for name in ("late", "missing")
        )
        await editor.type("rules/late.rules", "")
        client.text_document_did_close(lsp.DidCloseTextDocumentParams(closed))
        found = await client.text_document_hover_async(lsp.HoverParams(closed, at))
        assert "op (Sub " in found.contents.value
        assert not await client.text_document_hover_async(lsp.HoverParams(missing, at))
        params = lsp.DefinitionParams(missing, at)
        assert not await client.text_document_definition_async(params)
        params = lsp.DocumentFormattingParams(missing, lsp.FormattingOptions(2, True))
        assert not await client.text_document_formatting_async(params)

    drive(script)


def test_columns_count_what_the_editor_sent(drive):
    async def script(editor):
        name = "rules/late.rules"
        for before in "\ufeff", "// é\u2028", "\ufeff// a\x85// b\f":
            (found,) = await editor.type(name, f"{before}(Nto x) => x")
            ends = (lsp.Position(0, len(before) + column) for column in (1, 4))
            assert found.range == lsp.Range(*ends)
            assert await editor.ask("hover", name, f"{before}(Not‸ (Not x)) => x")
            assert not await editor.ask("hover", name, f"{before}‸(Not (Not x)) => x")

    drive(script)

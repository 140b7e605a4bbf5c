"""The VS Code extension, run by node with stand-ins for the editor and its client."""

import json
import shutil
import subprocess

import pytest

from tests.support import ROOT, need

need(shutil.which("node"), "needs node")

EDITOR = """
const manifest = require("./package.json");
const settings = manifest.contributes.configuration.properties;
const events = [];
let grantTrust;
const workspace = {
  isTrusted: process.argv[1] === "True",
  getConfiguration: (section) => ({ get: (key) => settings[`${section}.${key}`].default }),
  onDidGrantWorkspaceTrust: (listener) => (grantTrust = listener),
};
class LanguageClient {
  constructor(id, name, server, client) {
    this.start = () => events.push([server.command, ...server.args], client.documentSelector[0].language);
    this.stop = () => events.push("stopped");
  }
}
const modules = { vscode: { workspace } };
for (const name in manifest.dependencies) modules[`${name}/node`] = { LanguageClient };
const extension = {};
const code = require("fs").readFileSync(manifest.main, "utf8");
new Function("require", "exports", code)((name) => modules[name], extension);
extension.activate({ subscriptions: [] });
events.push("activated");
grantTrust?.();
extension.deactivate();
console.log(JSON.stringify(events));
"""


@pytest.mark.parametrize("trusted", [True, False])
def test_it_starts_the_server_once_the_workspace_is_trusted(trusted):
    command = ["node", "-e", EDITOR, str(trusted)]
    events = json.loads(subprocess.check_output(command, cwd=ROOT / "editors/vscode"))
    start = [["dslc", "lsp"], "dslc"]
    order = [*start, "activated"] if trusted else ["activated", *start]
    assert events == [*order, "stopped"]

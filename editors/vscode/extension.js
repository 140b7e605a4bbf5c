// Starts `dslc lsp` for .rules and .ops files.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

function start() {
  const [command, ...args] = workspace.getConfiguration("dslc").get("serverCommand");
  const documentSelector = [{ scheme: "file", language: "dslc" }];
  client = new LanguageClient("dslc", "dslc", { command, args }, { documentSelector });
  return client.start();
}

// The workspace may choose the command, and a proof on save runs the project's externs.
exports.activate = (context) =>
  workspace.isTrusted ? start() : context.subscriptions.push(workspace.onDidGrantWorkspaceTrust(start));

exports.deactivate = () => client?.stop();

"""Simplifies the ATen graph of a Transformer encoder, and compares it with the eager model."""

from collections import Counter
from pathlib import Path

import torch

import dslc

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).eval()
program = torch.export.export(model, (torch.randn(2, 16, 64),)).run_decompositions()
before, fired = len(program.graph.nodes), Counter()

simplify = dslc.compile_rules(Path(__file__).parent / "rules/simplify.rules", "aten")
simplify(program, on_rule=lambda firing: fired.update([firing.rule]))

for rule, count in fired.most_common():
    print(f"{count:4}  {rule}")
tokens = torch.randn(2, 16, 64)
torch.testing.assert_close(program.module()(tokens), model(tokens))
print(
    f"{before} nodes became {len(program.graph.nodes)}, with the eager model's outputs"
)

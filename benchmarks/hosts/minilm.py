"""A real ONNX model, which is downloaded once."""

from __future__ import annotations

import onnx
from huggingface_hub import hf_hub_download

OWN_OPSET = 11


def minilm(opset: int = OWN_OPSET) -> onnx.ModelProto:
    model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    if opset == OWN_OPSET:
        return model
    return onnx.version_converter.convert_version(model, opset)

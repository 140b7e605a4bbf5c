"""Runs small ONNX models, so that `verify` can test rules. This needs onnxruntime."""

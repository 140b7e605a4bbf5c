"""Rules on ONNX models, as `onnx_ir` holds them. docs/onnx.md explains how."""

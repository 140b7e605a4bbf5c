"""A graph optimiser for ONNX models, as an example of an IR of one's own."""

import onnx

from tensor.generated import graph
from tensor.reader import Reader
from tensor.writer import Writer


def optimize(model: onnx.ModelProto) -> onnx.ModelProto:
    target = graph.load()
    read = Reader(model, target)
    target.optimize(read.function)
    return Writer(model, read.names).write(read.function)

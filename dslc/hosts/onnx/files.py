"""Reads, checks and writes `.onnx` files. External data is never loaded."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError, EncodeError

from dslc.errors import DslcError
from dslc.hosts.host import Contents
from dslc.hosts.onnx import inference, scopes

_ALIGNMENT = 4096  # of each tensor in a data file, so that a runtime can map it


def load(path: Path) -> ir.Model:
    """Read a valid model, and infer its shapes."""
    data = path.read_bytes()
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        raise ValueError("it is cut short, or is not an ONNX model") from None
    if not proto.HasField("graph"):
        raise ValueError("it holds no graph, so is cut short, or is not an ONNX model")
    is_split = any(map(_is_external, _tensors(proto)))
    onnx.checker.check_model(path if is_split else data)
    if proto.training_info or any(
        getattr(graph, "sparse_initializer", ()) for graph in _graphs(proto)
    ):
        raise ValueError("onnx_ir would lose its training steps or sparse initializers")
    model = ir.serde.deserialize_model(proto)
    _unname(model, proto)
    for written in _tensors(proto):
        del written.metadata_props[:]  # onnx_ir has its own copy, and would write both
    for tensor in _external_tensors(model):
        tensor.base_dir = path.absolute().parent
    inference.infer_shapes(model)
    return model


def _unname(model: ir.Model, proto: onnx.ModelProto) -> None:
    """onnx_ir makes up names for the nodes without one, which may clash with later ones."""
    written = (node for graph in _graphs(proto) for node in graph.node)
    loaded = (node for graph in scopes.survey(model) for node in graph)
    for node, source in zip(loaded, written, strict=True):
        node.name = source.name or None


def check(model: ir.Model) -> None:
    """ONNX's checker would look for external data in the current folder, so it sees none."""
    proto = inference.without_weights(model)
    for tensor in filter(_is_external, _tensors(proto)):
        empty = onnx.TensorProto(name=tensor.name, data_type=tensor.data_type, dims=[0])
        tensor.CopyFrom(empty)
    onnx.checker.check_model(proto)


def serialize(proto: onnx.ModelProto) -> bytes:
    try:
        data: bytes = proto.SerializeToString()
    except EncodeError:
        raise DslcError(
            "the model would pass the limit of 2 GiB for one file"
        ) from None
    return data


def contents(model: ir.Model, path: Path) -> dict[Path, Contents]:
    """The files of a model. Its external data is copied if `path` is in another folder."""
    proto, tensors = ir.serde.serialize_model(model), _external_tensors(model)
    if path.resolve() in {Path(tensor.path).resolve() for tensor in tensors}:
        raise DslcError(f"{path} holds the model's weights; name another file")
    folders = {path.absolute().parent.resolve(), path.resolve().parent}  # of a link too
    if all(Path(each.base_dir).resolve() in folders for each in tensors):
        return {path: serialize(proto)}
    if len(folders) > 1 or (path.exists() and not path.is_file()):
        raise DslcError(
            f"{path} cannot have the model's weights beside it; name a plain file"
        )
    offsets, end = dict[ir.ExternalTensor, int](), 0
    for tensor in tensors:
        offsets[tensor] = end + -end % _ALIGNMENT
        end = offsets[tensor] + (tensor.length or tensor.nbytes)

    def copy_data(file: BinaryIO) -> None:
        for tensor, offset in offsets.items():
            file.write(bytes(offset - file.tell()))
            tensor.tofile(file)

    # Another model may share a data file that is there, so none is ever replaced.
    names = (Path(f"{path}{f'.{n}' * (n > 1)}.data") for n in count(1))
    data_path = next(p for p in names if not os.path.lexists(p) or _holds(p, offsets))
    _relocate(proto, data_path.name, offsets)
    data = {} if data_path.exists() else {data_path: copy_data}
    return {**data, path: serialize(proto)}


def _holds(path: Path, offsets: Mapping[ir.ExternalTensor, int]) -> bool:
    """Whether a file has these tensors already."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        for tensor, offset in offsets.items():
            file.seek(offset)
            data = tensor.tobytes()
            if file.read(len(data)) != data:
                return False
    return True


def _relocate(
    proto: onnx.ModelProto, location: str, offsets: Mapping[ir.ExternalTensor, int]
) -> None:
    by_place = {(str(t.location), t.offset or 0, t.nbytes): t for t in offsets}
    for written in filter(_is_external, _tensors(proto)):
        read = ir.serde.deserialize_tensor(written)
        assert isinstance(read, ir.ExternalTensor)
        tensor = by_place[str(read.location), read.offset or 0, read.nbytes]
        place = {
            "location": location,
            "offset": offsets[tensor],
            "length": tensor.length or tensor.nbytes,
        }
        del written.external_data[:]
        for key, value in place.items():
            written.external_data.add(key=key, value=str(value))


def _external_tensors(model: ir.Model) -> list[ir.ExternalTensor]:
    held: list[Any] = []
    for graph in scopes.survey(model):
        held += (value.const_value for value in graph.initializers.values())
        for each in (a for node in graph for a in node.attributes.values()):
            held += each.value if type(each.value) is tuple else [each.value]
    return [each for each in held if isinstance(each, ir.ExternalTensor)]


def _is_external(tensor: onnx.TensorProto) -> bool:
    return bool(tensor.data_location == onnx.TensorProto.EXTERNAL)


def _tensors(proto: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    for graph in _graphs(proto):
        yield from getattr(graph, "initializer", ())
        for each in (a for node in graph.node for a in node.attribute):
            yield from [each.t] if each.HasField("t") else each.tensors


def _graphs(proto: onnx.ModelProto) -> Iterator[Any]:
    """The graphs and functions, in the order of `scopes.survey`."""

    def within(graph: Any) -> Iterator[Any]:
        yield graph
        for each in (a for node in graph.node for a in node.attribute):
            for inner in [each.g] if each.HasField("g") else each.graphs:
                yield from within(inner)

    for graph in (proto.graph, *proto.functions):
        yield from within(graph)

# SPDX-License-Identifier: MIT
"""Reads an ONNX file, and gives each dimension of its inputs a value."""
from __future__ import annotations

import os
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from failure import Failure, Misuse


def load(path: str, values: dict[str, list[int]]) -> onnx.ModelProto:
    """`values` holds a number for a named dimension, or a whole shape for an input."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise Failure(f"cannot read {path}: {error.strerror}") from error
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node or not model.opset_import:
        raise Failure(f"{path} is not an ONNX model, or is cut short; export the network to "
                      "ONNX, as torch.onnx.export does")
    try:
        onnx.load_external_data_for_model(model, os.path.dirname(path))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise Failure(f"cannot read the weights that belong beside {path}: {error}") from error

    # The runtime divides by these unchecked.
    for attribute in (attribute for node in model.graph.node for attribute in node.attribute):
        if attribute.name in ("group", "strides") and min(attribute.ints or [attribute.i]) < 1:
            raise Failure(f"{path} is damaged: a layer has {attribute.name} below 1")

    _drop_defaults(model)
    _fix_shapes(model.graph, values)
    return model


def _drop_defaults(model: onnx.ModelProto) -> None:
    """Before version 4, the format had to list the weights as inputs too."""
    if model.ir_version < 4:
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in weights]
        del model.graph.input[:]
        model.graph.input.extend(inputs)
        model.ir_version = 4


def _spell(dims: Any) -> str:
    return "x".join(str(dim.dim_value) if dim.dim_value > 0 else "N" for dim in dims)


def _fix_shapes(graph: onnx.GraphProto, values: dict[str, list[int]]) -> None:
    shapes = {value.name: value.type.tensor_type.shape.dim for value in graph.input}
    named = {dim.dim_param for dims in shapes.values() for dim in dims if dim.dim_param}
    for name, given in values.items():
        if name not in named and name not in shapes:
            known = ", ".join(sorted(named) + list(shapes)[:8])
            raise Misuse(f"the network has no dimension or input {name} (it has {known})")
        if name not in shapes and len(given) > 1:
            raise Misuse(f"{name} is one dimension, so --shape {name} takes one number")

    for value in graph.input:
        name, dims, whole = value.name, shapes[value.name], values.get(value.name)
        if not value.type.tensor_type.HasField("shape"):
            if not whole:
                raise Failure(f"the input {name} has no shape; give it one with "
                              f"--shape {name}=NxN...")
            dims.extend(onnx.TensorShapeProto.Dimension() for _ in whole)
        if whole and (len(whole) != len(dims) or any(
                0 < dim.dim_value != size for dim, size in zip(dims, whole))):
            raise Misuse(f"the input {name} has the shape {_spell(dims)}, of which --shape can "
                         "set only each N")
        for axis, dim in enumerate(dims):
            if whole or dim.dim_param in values:
                dim.dim_value = whole[axis] if whole else values[dim.dim_param][0]
            elif dim.dim_value <= 0:
                remedy = f"{dim.dim_param}=N" if dim.dim_param else f"{name}={_spell(dims)}"
                raise Failure(f"dimension {axis} of the input {name} is dynamic; give it a value "
                              f"with --shape {remedy}")

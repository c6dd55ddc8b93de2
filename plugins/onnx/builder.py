# SPDX-License-Identifier: MIT
"""Writes ONNX networks with random weights, a layer at a time."""
from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper

OPSET, IR_VERSION = 17, 8
NOISE = np.random.default_rng(0).standard_normal(65521, np.float32)


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Builder:
    def __init__(self) -> None:
        self.model = helper.make_model(helper.make_graph([], "network", [], []),
                                       ir_version=IR_VERSION,
                                       opset_imports=[helper.make_opsetid("", OPSET)])
        self.feed: dict[str, Any] = {}

    def input(self, *shape: int, below: int = 0) -> Value:
        """Of real numbers, or of indices `below` a limit."""
        name, data = f"input{len(self.feed)}", np.resize(NOISE, shape)
        self.feed[name] = (abs(data) * 1e6).astype(np.int64) % below if below else data
        self.model.graph.input.append(helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(self.feed[name].dtype), shape))
        return Value(name, shape)

    def output(self, x: Value) -> None:
        self.model.graph.output.append(
            helper.make_tensor_value_info(x.name, onnx.TensorProto.FLOAT, None))

    def constant(self, values: Any, dtype: Any = np.float32) -> Value:
        array, constants = np.asarray(values, dtype), self.model.graph.initializer
        constants.add(name=f"constant{len(constants)}", dims=array.shape, raw_data=array.tobytes(),
                      data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
        return Value(constants[-1].name, array.shape)

    def integers(self, *values: int) -> Value:
        return self.constant(values, np.int64)

    def weights(self, *shape: int, fan_in: int = 1) -> Value:
        """Scaled so that values neither overflow nor become subnormal, which would be slow."""
        return self.constant(np.resize(NOISE[:math.prod(shape)] / math.sqrt(fan_in), shape))

    def add(self, op: str, *inputs: Value, shape: tuple[int, ...] = (), name: str = "",
            **attributes: Any) -> Value:
        """The result has the first input's shape, unless another is given."""
        name = name or f"{op}{len(self.model.graph.node)}"
        self.model.graph.node.append(
            helper.make_node(op, [x.name for x in inputs], [name], name, **attributes))
        return Value(name, shape or inputs[0].shape)

    def _window(self, op: str, inputs: tuple[Value, ...], channels: int, kernel: int, stride: int,
                padded: bool, **attributes: Any) -> Value:
        batch, _, *space = inputs[0].shape
        pad = kernel // 2 * padded
        shape = (batch, channels, *((n + 2 * pad - kernel) // stride + 1 for n in space))
        return self.add(op, *inputs, shape=shape, kernel_shape=[kernel] * len(space),
                        strides=[stride] * len(space), pads=[pad] * 2 * len(space), **attributes)

    def conv(self, x: Value, channels: int, kernel: int = 1, stride: int = 1, groups: int = 1,
             padded: bool = True, name: str = "") -> Value:
        window = (x.shape[1] // groups, *[kernel] * (len(x.shape) - 2))
        filters = self.weights(channels, *window, fan_in=math.prod(window))
        return self._window("Conv", (x, filters, self.weights(channels)), channels, kernel, stride,
                            padded, group=groups, name=name)

    def pool(self, op: str, x: Value, kernel: int, stride: int, padded: bool = False) -> Value:
        return self._window(op, (x,), x.shape[1], kernel, stride, padded)

    def squeeze(self, x: Value) -> Value:
        return self.add("GlobalAveragePool", x, shape=(*x.shape[:2], *[1] * len(x.shape[2:])))

    def flatten(self, x: Value) -> Value:
        return self.add("Flatten", x, shape=(x.shape[0], x.size // x.shape[0]))

    def dense(self, x: Value, width: int, name: str = "", bias: bool = True) -> Value:
        y = self.add("MatMul", x, self.weights(x.shape[-1], width, fan_in=x.shape[-1]),
                     shape=(*x.shape[:-1], width), name=name)
        return self.add("Add", y, self.weights(width)) if bias else y

    def matmul(self, x: Value, y: Value) -> Value:
        return self.add("MatMul", x, y, shape=(*x.shape[:-1], y.shape[-1]))

    def concat(self, *parts: Value, axis: int = 1) -> Value:
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return self.add("Concat", *parts, shape=tuple(shape), axis=axis)

    def reshape(self, x: Value, *shape: int) -> Value:
        return self.add("Reshape", x, self.integers(*shape), shape=shape)

    def transpose(self, x: Value, *order: int) -> Value:
        return self.add("Transpose", x, shape=tuple(x.shape[axis] for axis in order), perm=order)

    def batch_norm(self, x: Value) -> Value:
        ones = [self.constant(1 + abs(NOISE[k:k + x.shape[1]]) / 16) for k in range(4)]
        return self.add("BatchNormalization", x, *ones)

    def layer_norm(self, x: Value) -> Value:
        width = x.shape[-1]
        return self.add("LayerNormalization", x, self.weights(width), self.weights(width))

    def activate(self, op: str, x: Value) -> Value:
        """Also those that exporters spell out in several nodes."""
        if op == "Clip":
            return self.add(op, x, self.constant(0), self.constant(6))
        if op.endswith("Swish"):
            return self.add("Mul", x, self.add(op.replace("Swish", "Sigmoid"), x))
        if op == "Gelu":
            erf = self.add("Erf", self.add("Div", x, self.constant(math.sqrt(2))))
            return self.add("Mul", self.add("Mul", x, self.add("Add", erf, self.constant(1))),
                            self.constant(0.5))
        return self.add(op, x) if op else x

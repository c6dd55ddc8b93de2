# SPDX-License-Identifier: MIT
"""Finds the channel counts that can be pruned, and makes the network that has other ones.

A convolution or a dense layer starts a group of channels, which flows on through the layers that
treat channels alike. Groups that meet in an Add or a Mul become one. A group is fixed once it
reaches an output of the network, or a layer that is not known to follow its width.
"""
from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import onnx

from runtime import Layer, Tensor
from work import first_reduced_axis

ELEMENTWISE = set("Add Sub Mul Div Sum Pow PRelu Relu LeakyRelu Clip Sigmoid HardSigmoid HardSwish "
                  "Tanh Erf Gelu Sqrt Identity Dropout".split())
PLANEWISE = set("MaxPool AveragePool GlobalAveragePool BatchNormalization InstanceNormalization "
                "Resize Pad".split())


@dataclass(eq=False)
class Group:
    count: int
    layers: list[str]  # that produce it
    fixed: bool = False
    merged: Group | None = field(default=None, repr=False)

    @property
    def root(self) -> Group:
        return self.merged.root if self.merged else self


Widths = dict[Group, int]


class Flow(NamedTuple):
    """The channels along one axis of a tensor: groups in a row, each repeated by a Flatten."""
    axis: int
    parts: tuple[tuple[Group, int], ...]

    def length(self, widths: Widths) -> int:
        return sum(widths.get(group.root, group.count) * times for group, times in self.parts)


class Channels:
    def __init__(self, model: onnx.ModelProto, layers: list[Layer]) -> None:
        """Takes a simplified model, and its layers."""
        self._model = model
        self._flows: dict[str, Flow] = {}
        self._resized: dict[tuple[int, int], list[Flow]] = {}  # constants, by node and operand
        self._depthwise: dict[int, Flow] = {}
        self._flattening: list[int] = []
        self._layers = layers
        self.ends: dict[str, tuple[Flow | None, Flow]] = {}  # in and out of each weighted layer

        for index, layer in enumerate(layers):
            if flow := self._follow(index, layer):
                self._flows[layer.outputs[0].name] = flow
            else:
                self._fix(*(tensor.name for tensor in layer.inputs))
        self._fix(*(value.name for value in model.graph.output))
        roots = (group.root for flow in self._flows.values() for group, _ in flow.parts)
        self.groups = [group for group in dict.fromkeys(roots) if not group.fixed]
        for group in self.groups:
            group.layers.sort(key=list(self.ends).index)

    def _fix(self, *names: str) -> None:
        for name in self._flows.keys() & names:
            for group, _ in self._flows[name].parts:
                group.root.fixed = True

    def _resize(self, index: int, operand: int, axis: int, flow: Flow) -> None:
        self._resized.setdefault((index, operand), []).append(flow._replace(axis=axis))

    def _follow(self, index: int, layer: Layer) -> Flow | None:
        if layer.op in ("Conv", "Gemm", "MatMul"):
            return self._weighted(index, layer)
        if layer.op in ELEMENTWISE:
            return self._elementwise(index, layer)
        if layer.op == "Concat":
            return self._concat(layer)

        flow = self._flows.get(layer.inputs[0].name) if layer.inputs else None
        if not flow or flow.axis != 1 or not all(t.constant for t in layer.inputs[1:] if t.name):
            return None
        before, after = layer.inputs[0].shape, layer.outputs[0].shape
        if layer.op in ("Flatten", "Reshape") and after == (before[0], math.prod(before[1:])):
            self._flattening.append(index)
            plane = math.prod(before[2:])
            return Flow(1, tuple((group, times * plane) for group, times in flow.parts))
        if layer.op.endswith("Normalization") and layer.op in PLANEWISE:
            for operand in range(1, len(layer.inputs)):
                self._resize(index, operand, 0, flow)
        sized = layer.op == "Resize" and len(layer.inputs) > 3
        spatial_mean = layer.op == "ReduceMean" and first_reduced_axis(layer) > 1
        follows = layer.op in PLANEWISE or spatial_mean
        return flow if follows and not sized and before[:2] == after[:2] else None

    def _weighted(self, index: int, layer: Layer) -> Flow | None:
        data, weights, *rest = layer.inputs
        output, groups = layer.outputs[0].shape, layer.attributes.get("group", 1)
        convolves, entering = layer.op == "Conv", self._flows.get(data.name)
        axis = 1 if convolves else len(output) - 1
        if (not all(tensor.constant for tensor in (weights, *rest) if tensor.name)
                or not convolves and (len(weights.shape) != 2 or layer.attributes.get("transA"))
                or entering and entering.axis != axis):
            return None

        if groups == 1:
            leaving = Flow(axis, ((Group(output[axis], [layer.name]), 1),))
        elif entering and groups == data.shape[1] == output[1]:
            leaving = self._depthwise[index] = entering
            if len(entering.parts) == 1:
                entering.parts[0][0].root.layers.append(layer.name)
        else:
            return None
        across = 0 if convolves or layer.attributes.get("transB") else 1
        self._resize(index, 1, across, leaving)
        if entering and groups == 1:
            self._resize(index, 1, 1 - across, entering)
        if rest and rest[0].shape[-1:] == (output[axis],):
            self._resize(index, 2, -1, leaving)
        self.ends[layer.name] = entering, leaving
        return leaving

    def _elementwise(self, index: int, layer: Layer) -> Flow | None:
        output = layer.outputs[0].shape
        flows = [(self._flows[t.name], t) for t in layer.inputs if t.name in self._flows]
        if not flows or any(len(tensor.shape) != len(output) for _, tensor in flows):
            return None
        flow = max((flow for flow, _ in flows), key=lambda flow: flow.length({}))
        axis = flow.axis - len(output)

        def layout(flow: Flow) -> object:
            return flow.axis, [(group.count, times) for group, times in flow.parts]

        def spans(tensor: Tensor) -> bool:
            return len(tensor.shape) >= -axis and tensor.shape[axis] > 1

        others = {k: t for k, t in enumerate(layer.inputs)
                  if t.name not in self._flows and spans(t)}
        if (any(layout(other) != layout(flow) for other, _ in flows)
                or flow.length({}) != output[axis] or not all(t.constant for t in others.values())):
            return None
        for operand in others:
            self._resize(index, operand, axis, flow)
        for other, _ in flows:
            for (one, _), (another, _) in zip(flow.parts, other.parts):
                kept, gone = one.root, another.root
                if kept is not gone:
                    kept.layers += gone.layers
                    kept.fixed |= gone.fixed
                    gone.merged = kept
        return flow

    def _concat(self, layer: Layer) -> Flow | None:
        axis = layer.attributes["axis"] % len(layer.outputs[0].shape)
        flows = [self._flows.get(t.name) or Flow(axis, ((Group(t.shape[axis], [], fixed=True), 1),))
                 for t in layer.inputs]
        if any(flow.axis != axis for flow in flows):
            return None
        return Flow(axis, tuple(part for flow in flows for part in flow.parts))

    def pruned(self, widths: Widths) -> onnx.ModelProto:
        """With zeros for weights: it serves to be planned."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        graph = model.graph
        del graph.value_info[:]
        for index in self._flattening:
            node = graph.node[index]
            node.CopyFrom(onnx.helper.make_node("Flatten", node.input[:1], node.output, node.name))
        for index, flow in self._depthwise.items():
            groups = next(a for a in graph.node[index].attribute if a.name == "group")
            groups.i = flow.length(widths)

        blanks = {}
        for (index, operand), flows in self._resized.items():
            tensor = self._layers[index].inputs[operand]
            shape = list(tensor.shape)
            for flow in flows:
                shape[flow.axis] = flow.length(widths)
            name = graph.node[index].input[operand] = f"resized {index} {operand}"
            blanks[name] = np.zeros(shape, tensor.type)
        used = {name for node in graph.node for name in node.input}
        for constant in list(graph.initializer):
            if constant.data_location == onnx.TensorProto.EXTERNAL:
                graph.initializer.remove(constant)
                if constant.name in used:
                    blanks[constant.name] = np.zeros(
                        constant.dims, onnx.helper.tensor_dtype_to_np_dtype(constant.data_type))
        graph.initializer.extend(map(onnx.numpy_helper.from_array, blanks.values(), blanks))
        return model

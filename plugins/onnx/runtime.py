# SPDX-License-Identifier: MIT
"""Asks ONNX Runtime which layers it would run for a network, and times those of our own.

The runtime fuses nodes, and moves convolutions to a layout with channels in blocks. Both depend
on its version and on the CPU, so neither is imitated here: it saves the graph that it has
optimised, and infers that graph's shapes, without running anything.

It names what it makes after the nodes and tensors that went into it. So each of those is first
named with a tag that holds its node's index, which leads from a layer back to the user's name.
"""
from __future__ import annotations

import ctypes
import functools
import json
import math
import os
import re
import tempfile
import timeit
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Callable

import numpy as np
import onnx
import onnxruntime as ort

from builder import Builder
from failure import Failure

VERSION: str = ort.__version__
BLOCKED_DOMAIN = "com.microsoft.nchwc"
TAG = re.compile(r"<(\d+)>")
LEVEL = ort.GraphOptimizationLevel
FATAL = 4  # the rest arrives as exceptions
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: str = "float32"
    constant: bool = False
    values: tuple[float, ...] = ()  # of a small constant

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * int(np.dtype(self.type).itemsize)


@dataclass(frozen=True)
class Layer:
    name: str  # the user's
    key: str  # the runtime's
    op: str
    blocked: bool
    attributes: dict[str, Any]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


def _session(model: onnx.ModelProto, options: ort.SessionOptions,
             without: tuple[str, ...] = ()) -> ort.InferenceSession:
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL
    try:
        return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"],
                                    disabled_optimizers=without, enable_fallback=False)
    except Exception as error:  # its classes share no other base
        reason = " ".join(str(error).split(" : ", 3)[-1].split())
        raise Failure(f"ONNX Runtime {VERSION} cannot load the network: {reason}") from error


def _saving(folder: str) -> ort.SessionOptions:
    """To save the optimised graph, without the values of all but small constants."""
    options = ort.SessionOptions()
    options.optimized_model_filepath = f"{folder}/model.onnx"
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name",
                                     "weights")
    os.symlink(os.devnull, f"{folder}/weights")
    return options


def _optimise(model: onnx.ModelProto, level: Any, without: tuple[str, ...] = ()) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        options = _saving(folder)
        options.graph_optimization_level = level
        options.add_session_config_entry("session.disable_prepacking", "1")
        _session(model, options, without)
        return onnx.load(options.optimized_model_filepath, load_external_data=False)


def _tensors(model: onnx.ModelProto) -> dict[str, Tensor]:
    """Those whose shape is known: the runtime infers it for whatever is an output."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    graph, tensors = probe.graph, {}
    del graph.initializer[:], graph.output[:]
    inputs = {value.name for value in graph.input}
    for constant in model.graph.initializer:
        values: tuple[float, ...] = ()
        if constant.data_location != onnx.TensorProto.EXTERNAL:
            graph.initializer.append(constant)
            values = tuple(onnx.numpy_helper.to_array(constant).flat)
        elif constant.name not in inputs:
            graph.input.append(onnx.helper.make_tensor_value_info(
                constant.name, constant.data_type, constant.dims))
        tensors[constant.name] = Tensor(constant.name, tuple(constant.dims),
                                        _type(constant.data_type), True, values)
    graph.output.extend(onnx.ValueInfoProto(name=name)
                        for node in graph.node for name in node.output if name)

    for value in (*model.graph.input, *_optimise(probe, LEVEL.ORT_DISABLE_ALL).graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in tensor.shape.dim):
            tensors[value.name] = Tensor(value.name, tuple(d.dim_value for d in tensor.shape.dim),
                                         _type(tensor.elem_type))
    return tensors


def _type(code: int) -> str:
    return str(onnx.helper.tensor_dtype_to_np_dtype(code))


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


class Network:
    """Takes a model over, and tags it."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.names = [str(node.name or next(iter(node.output), "")) for node in model.graph.node]
        self._ops = [node.op_type for node in model.graph.node]
        for name, node in zip(self.names, model.graph.node):
            if any(attribute.HasField("g") for attribute in node.attribute):
                raise Failure(f"layer {name} is {node.op_type}, whose cost depends on the data; "
                              "export the network without control flow")

        tags = {name: f"<{i}>{k}" for i, node in enumerate(model.graph.node)
                for k, name in enumerate(node.output) if name}
        for i, node in enumerate(model.graph.node):
            node.name = f"<{i}>"
            node.input[:] = [tags.get(name, name) for name in node.input]
            node.output[:] = [tags.get(name, name) for name in node.output]
        for value in (*model.graph.output, *model.graph.value_info):
            value.name = tags.get(value.name, value.name)
        self._parents = [self._index(*node.input[:1]) for node in model.graph.node]

    def _index(self, name: str = "") -> int | None:
        found = TAG.search(name)
        return int(found[1]) if found and int(found[1]) < len(self.names) else None

    def _run(self, model: onnx.ModelProto, *settings: Any) -> onnx.ModelProto:
        try:
            return _optimise(model, *settings)
        except Failure as error:
            raise Failure(re.sub(r"<\d+>\d*", lambda tag: self.names[self._index(tag[0]) or 0],
                                 str(error))) from error

    def _name(self, node: onnx.NodeProto, taken: set[int | None]) -> str:
        """A fused convolution bears the tag of the last node in it, and is named for the first."""
        index = first = self._index(node.name)
        while node.op_type == "Conv" and first is not None:
            if self._ops[first] == "Conv":
                return self.names[first]
            first = None if self._parents[first] in taken else self._parents[first]
        if index is None:
            index = self._index(" ".join((*node.output, *node.input)))
        return "" if index is None else self.names[index]

    def layers(self, optimised: onnx.ModelProto) -> list[Layer]:
        tensors, layers = _tensors(optimised), []
        taken = {self._index(node.name) for node in optimised.graph.node}
        for node in optimised.graph.node:
            name = self._name(node, taken)
            if any(tensor and tensor not in tensors for tensor in (*node.input, *node.output)):
                raise Failure(f"the shapes at layer {name} ({node.op_type}) are known only when "
                              "the network runs; export it with fixed shapes, or cut that off")
            layers.append(Layer(name, node.name, node.op_type, node.domain == BLOCKED_DOMAIN,
                                {a.name: _attribute(a) for a in node.attribute},
                                tuple(tensors.get(n, Tensor("", (0,))) for n in node.input),
                                tuple(tensors[n] for n in node.output if n)))
        return layers

    def plan(self, variant: onnx.ModelProto | None = None) -> list[Layer]:
        """What would run, in order: for the network, or for a variant of it with the same tags."""
        return self.layers(self._run(variant or self.model, LEVEL.ORT_ENABLE_ALL))

    def simplify(self) -> onnx.ModelProto:
        """In standard operators, with constants folded and without the weights' values."""
        return self._run(self.model, LEVEL.ORT_ENABLE_BASIC, ("MatMulAddFusion",))


def keep_freed_memory() -> None:
    """Or half the time of making many sessions goes into faulting the same pages in again."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, -1)
        mallopt(M_MMAP_MAX, 0)


@functools.cache
def block() -> int:
    """The channels in a block: what a convolution with one filter is padded to."""
    probe = Builder()
    probe.output(probe.conv(probe.input(1, 3, 8, 8), 1, 3))
    return max(layer.outputs[0].shape[1] for layer in Network(probe.model).plan())


def profile(network: Network, feed: dict[str, Any], runs: int,
            between: Callable[[], object] = lambda: None) -> list[tuple[Layer, float]]:
    """The least nanoseconds of each layer.

    The layers are those of this very session: another would number its reorders differently.
    """
    with tempfile.TemporaryDirectory() as folder:
        options = _saving(folder)
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = _session(network.model, options)
        optimised = onnx.load(options.optimized_model_filepath, load_external_data=False)
        for _ in range(runs):
            between()
            session.run(None, feed)
        with open(session.end_profiling(), encoding="utf-8") as file:
            events = json.load(file)

    times = defaultdict(list)
    for event in events:
        times[event["name"]].append(1e3 * event["dur"])
    return [(layer, min(times[key])) for layer in network.layers(optimised)
            if (key := f"{layer.key}_kernel_time") in times]


def _least_run_ns(probe: Builder) -> float:
    session = _session(probe.model, ort.SessionOptions())
    return 1e9 * min(timeit.repeat(lambda: session.run(None, probe.feed), number=1, repeat=200))


def overheads_ns() -> tuple[float, float]:
    """What a run takes beside its layers, and what the profiler adds to each layer."""
    idle, chain = Builder(), Builder()
    idle.output(idle.add("Relu", idle.input(1)))
    x = chain.input(1, 64)
    for width in range(16, 512, 8):  # so that the profiler's rounding averages out
        x = chain.add("Softmax", chain.reshape(chain.dense(x, width, bias=False), 1, 1, width))
        x = chain.reshape(chain.dense(x, 16, bias=False), 1, 16)
    chain.output(x)
    idle_ns, chain_ns = _least_run_ns(idle), _least_run_ns(chain)
    timed = profile(Network(chain.model), chain.feed, 30)
    return idle_ns, (sum(ns for _, ns in timed) + idle_ns - chain_ns) / len(timed)

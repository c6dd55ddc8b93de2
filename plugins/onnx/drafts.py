# SPDX-License-Identifier: MIT
"""Random networks to sample layers in.

A layer that runs alone finds its weights in the cache, and pays for layouts that it would share
with its neighbours. So layers are sampled in chains, where each reads what the last one wrote.
"""
from __future__ import annotations

import math
import random
from typing import Callable, TypeVar

import onnx

from builder import Builder, Value

# Of a layer. These keep a run within some tens of milliseconds, and its session quick to make.
MULTIPLICATIONS = (2e6, 1.2e9)
ELEMENTS_MAX = 4 << 20
WEIGHTS = (1e5, 5e6)
LINKS = 12

ACTIVATIONS = ("",) * 4 + ("Relu",) * 5 + (
    "Clip", "Clip", "Sigmoid", "HardSigmoid", "HardSwish", "Swish", "LeakyRelu", "Tanh", "Gelu")

Choice = TypeVar("Choice")


class Draft(Builder):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self.model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
        self.random = random.Random(seed)
        self.budget, self.weights_max = self.between(*MULTIPLICATIONS), self.between(*WEIGHTS)
        self.grain = self.pick(1, 4, 4, 8, 8, 16, 16, 0)  # of widths; 0 for powers of two
        genre = self.pick(*[self.image] * 5, *[self.sequence] * 2, *[self.vectors] * 2)
        self.output(self.activate("Relu", genre()))

    def pick(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def between(self, low: float, high: float) -> int:
        """Uniform in the logarithm."""
        return round(math.exp(self.random.uniform(math.log(low), math.log(max(low, high)))))

    def round(self, size: float) -> int:
        """To a power of two, at which rows and planes collide in a cache."""
        return 1 << round(math.log2(max(size, 1)))

    def width(self, positions: int, depth: int, most: int = 2560) -> int:
        """Of a layer that multiplies `depth` inputs for each output."""
        most = min(most, self.budget // (positions * depth), ELEMENTS_MAX // positions,
                   self.weights_max // depth)
        width = self.between(max(10, most / 6), max(most, 24))
        return max(width // self.grain, 1) * self.grain if self.grain else self.round(width)

    def chain(self, x: Value, *links: Callable[[Value], Value]) -> Value:
        for _ in range(LINKS):
            x = self.pick(*links)(x)
        return x

    def finish(self, x: Value) -> Value:
        return self.activate(self.pick(*ACTIVATIONS), x)

    def unblocked(self, x: Value) -> Value:
        """The runtime has no blocked kernel for this, so what follows gets the plain layout."""
        return self.add("Mul", x, self.constant(0.5))

    def image(self) -> Value:
        side = self.between(3, min(256, math.sqrt(self.budget) / 80))
        side = self.pick(side, side, self.round(side), self.round(side / 7) * 7)
        batch = self.pick(1, 1, 1, 1, 2, 4) if side < 64 else 1
        x = self.input(batch, self.pick(1, 3, 3, 3), 2 * side, 2 * side)
        kernel = self.pick(3, 3, 3, 3, 4, 5, 7, 7, 11)
        x = self.finish(self.conv(x, self.width(x.size // 4, kernel ** 2, 128), kernel,
                                  self.pick(1, 2, 2, 2, 4 if side > 8 else 2), padded=kernel != 4))
        x = self.chain(x, *[self.filter] * 6, *[self.depthwise] * 2, self.grouped, self.residual,
                       self.branches, self.pooling, self.gate, self.planes, self.layout,
                       self.enlarge)
        return self.project(self.project(self.flatten(self.squeeze(x))))

    def stride(self, x: Value) -> int:
        return self.pick(1, 1, 1, 2) if x.shape[-1] > 6 else 1

    def filter(self, x: Value) -> Value:
        kernel, stride = self.pick(1, 1, 1, 1, 3, 3, 3, 5), self.stride(x)
        width = self.width(x.size // x.shape[1] // stride ** 2, x.shape[1] * kernel ** 2)
        padded = x.shape[-1] < 12 or self.random.random() < 0.9
        return self.finish(self.conv(x, width, kernel, stride, padded=padded))

    def depthwise(self, x: Value) -> Value:
        return self.finish(self.conv(x, x.shape[1], self.pick(3, 3, 3, 5, 5, 7), self.stride(x),
                                     x.shape[1]))

    def grouped(self, x: Value) -> Value:
        each = self.pick(4, 8, 16, 24, 32)
        groups = max(self.width(x.size // x.shape[1], x.shape[1] + 9 * each) // each, 2)
        x = self.conv(x, each * groups)
        return self.finish(self.conv(x, x.shape[1], self.pick(1, 3, 3), self.stride(x), groups))

    def residual(self, x: Value) -> Value:
        kernel = self.pick(1, 3)
        y = self.finish(self.conv(x, self.width(x.size // x.shape[1], x.shape[1] * kernel ** 2)))
        return self.finish(self.add("Add", self.conv(y, x.shape[1], kernel), x))

    def branches(self, x: Value) -> Value:
        y = self.finish(self.conv(x, self.width(x.size // x.shape[1], x.shape[1], 512)))
        return self.concat(x, y) if x.size <= ELEMENTS_MAX else y

    def pooling(self, x: Value) -> Value:
        kernel, stride = self.pick((2, 2), (3, 2), (3, 1), (3, 1), (self.pick(1, 5, 7), 1))
        if x.shape[-1] < 8:
            kernel, stride = 3, 1
        x = self.pick(x, x, self.unblocked(x))
        return self.pool(self.pick("MaxPool", "AveragePool"), x, kernel, stride,
                         kernel > 2 and (stride == 1 or self.pick(True, False)))

    def gate(self, x: Value) -> Value:
        mean = (self.squeeze(x) if self.pick(True, True, False)
                else self.add("ReduceMean", x, shape=(*x.shape[:2], 1, 1), axes=(2, 3)))
        y = self.conv(self.finish(self.conv(mean, self.width(1, x.shape[1], 256))), x.shape[1])
        return self.add("Mul", x, self.activate(self.pick("Sigmoid", "HardSigmoid"), y))

    def planes(self, x: Value) -> Value:
        batch, channels, height, width = x.shape
        op = self.pick("BatchNormalization", "InstanceNormalization", "PRelu", "Pad")
        if op == "BatchNormalization":  # behind a Sub, or it is folded into a convolution
            return self.activate("Relu", self.batch_norm(self.add("Sub", x, self.constant(1))))
        if op == "InstanceNormalization":
            return self.add(op, x, self.weights(channels), self.weights(channels))
        if op == "PRelu":
            return self.add(op, x, self.weights(channels, 1, 1))
        return self.add(op, x, self.integers(*(0, 0, 1, 1) * 2), mode="reflect",
                        shape=(batch, channels, height + 2, width + 2))

    def layout(self, x: Value) -> Value:
        batch, channels, *space = x.shape
        if channels % 2 or self.pick(True, False):
            return self.transpose(self.layer_norm(self.transpose(x, 0, 2, 3, 1)), 0, 3, 1, 2)
        halves = self.reshape(x, batch, 2, channels // 2, *space)
        return self.reshape(self.transpose(halves, 0, 2, 1, 3, 4), *x.shape)

    def enlarge(self, x: Value) -> Value:
        batch, channels, height, width = x.shape
        if 4 * x.size > ELEMENTS_MAX or 64 * x.size > self.budget:
            return self.filter(x)
        if mode := self.pick("nearest", "linear", ""):
            x = self.pick(x, self.unblocked(x))
            return self.add("Resize", x, Value("", ()), self.constant((1, 1, 2, 2)), mode=mode,
                            shape=(batch, channels, 2 * height, 2 * width), nearest_mode="floor",
                            coordinate_transformation_mode="asymmetric")
        kernel = self.pick(2, 4)
        filters = self.width(4 * x.size // channels, channels * kernel ** 2 // 4, 512)
        return self.add("ConvTranspose", x,
                        self.weights(channels, filters, kernel, kernel, fan_in=channels),
                        shape=(batch, filters, 2 * height, 2 * width), strides=(2, 2),
                        pads=[kernel // 2 - 1] * 4)

    def vectors(self) -> Value:
        rows = self.pick(1, self.between(2, 16), self.between(2, 512))
        x = self.input(rows, self.between(64, 8192))
        return self.chain(self.project(x), *[self.project] * 4, self.rows)

    def sequence(self) -> Value:
        batch, tokens = self.pick(1, 1, 1, 2, 4), self.between(8, 512)
        tokens = self.pick(tokens, self.round(tokens))
        x = self.add("Gather", table := self.weights(512, self.width(batch * tokens, 256, 1024)),
                     indices := self.input(batch, tokens, below=512),
                     shape=(batch, tokens, table.shape[1]))
        mask = self.add("Cast", self.reshape(indices, batch, tokens, 1), to=onnx.TensorProto.FLOAT)
        x = self.add("Add", x, self.add("Sigmoid", mask))
        return self.chain(x, *[self.project] * 2, *[self.attend] * 2, *[self.rows] * 3, self.skip,
                          self.along, self.halve)

    def project(self, x: Value) -> Value:
        width = self.width(x.size // x.shape[-1], x.shape[-1], 4096)
        return self.finish(self.dense(x, width, bias=self.random.random() < 0.8))

    def skip(self, x: Value) -> Value:
        y = self.add("Add", self.dense(self.project(x), x.shape[-1]), x)
        return self.layer_norm(y)

    def attend(self, x: Value) -> Value:
        batch, tokens, _ = x.shape
        each = self.pick(16, 32, 48, 64, 64, 128)
        heads = max(self.width(batch * tokens, max(x.shape[-1], tokens), 1024) // each, 2)
        y = self.reshape(self.dense(x, heads * each), batch, tokens, heads, each)
        rows = self.transpose(y, 0, 2, 1, 3)
        scores = self.matmul(rows, self.pick(
            self.transpose(y, 0, 2, 3, 1), self.transpose(self.add("Tanh", rows), 0, 1, 3, 2)))
        y = self.matmul(self.add("Softmax", scores), rows)
        return self.reshape(self.transpose(y, 0, 2, 1, 3), batch, tokens, heads * each)

    def along(self, x: Value) -> Value:
        kernel = self.pick(1, 3, 5)
        width = self.width(x.size // x.shape[-1], x.shape[-1] * kernel, 1024)
        y = self.finish(self.conv(self.transpose(x, 0, 2, 1), width, kernel))
        if op := self.pick("", "MaxPool", "AveragePool"):
            y = self.pool(op, y, *self.pick((2, 2), (3, 1))) if y.shape[-1] > 8 else y
        return self.transpose(y, 0, 2, 1)

    def halve(self, x: Value) -> Value:
        half, step = x.shape[-1] // 2, self.pick(1, 1, 2)
        y = self.add("Slice", x, *map(self.integers, (0, half * step, -1, step)),
                     shape=(*x.shape[:-1], half))
        return self.concat(y, self.add("Erf", y), axis=-1)

    def rows(self, x: Value) -> Value:
        op = self.pick("Pow", "ReduceMean", "LayerNormalization", "Softmax", "LogSoftmax", "Div",
                       "BiasGelu", "FastGelu", "Mul")
        *outer, rows, width = x.shape
        if op == "Pow":
            square = self.add(op, x, self.constant(2))
            mean = self.add("ReduceMean", square, axes=(-1,), shape=(*outer, rows, 1))
            return self.add("Div", x, self.add("Sqrt", self.add("Add", mean, self.constant(1))))
        if op == "ReduceMean":
            return self.add("Add", x, self.add(op, x, axes=(-2,), shape=(*outer, 1, width)))
        if op == "LayerNormalization":
            return self.layer_norm(x)
        if op == "Div":
            return self.add(op, x, self.constant(1.5))
        if op == "BiasGelu":
            return self.activate("Gelu", self.add("Add", self.finish(x), self.weights(width)))
        if op == "Mul":
            return self.finish(self.add(op, x, self.weights(width)))
        return self.add(op, x, domain="com.microsoft" if op == "FastGelu" else "")

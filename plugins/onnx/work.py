# SPDX-License-Identifier: MIT
"""Counts what a layer does. No time is known here: costs.py learns a price for each count.

Layers of one kind run the same kernel. The counts follow its loops, padding included, since that
is where the steps in a cost curve come from. Bytes are counted once more for each size of cache
that they would miss; which of those caches exist shows in the prices.
"""
from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, NamedTuple

from runtime import Layer

MIB = 1 << 20

# Sizes of cache, to hold against a layer's own data, against the network's footprint, and against
# its traffic: the longer a run takes, the more of a shared cache goes to others meanwhile.
DATA_CACHES_MIB = (1 / 32, 1 / 2, 2, 8, 32)
FOOTPRINT_CACHES_MIB = (1, 4, 8, 16, 32, 64)
TRAFFIC_CACHES_MIB = (16, 64, 256)
BYTES_PER_MULTIPLICATION = 0.5  # of traffic that takes about as long

# Smaller shares count as 0, or samples that barely miss a cache would set any price for it.
MISSED_MIN = 0.25

# A weight that is used so many times has half of its fetch hidden behind the arithmetic.
REUSE = 16

# How the runtime's kernels tile their loops.
FILTER_SET = 4  # blocks of output channels that share a pass over the input
POINTWISE_DEPTH = 128  # input channels in a pass
GEMM_COLUMNS = 16
GEMM_PANEL = 128

FUSED = "fused "  # begins the names of the counts that only some layers of a kind have

Counts = dict[str, float]


@dataclass(frozen=True)
class Work:
    kind: str
    counts: Counts
    sizes: Counts  # where the layer lies among those of its kind


class Context(NamedTuple):
    """The network around a layer, in bytes."""
    footprint: float  # all weights, and the buffers that the layers reuse
    traffic: float


def _ceil(a: float, b: float) -> int:
    return math.ceil(a / b)


def _aliased(count: float, stride: int) -> Counts:
    """Streams that lie a large power of two apart compete for the same sets of a cache."""
    return {f"aliased at {n}": count * (stride % n == 0) for n in (256, 512, 1024)}


def _taps(layer: Layer, axis: int) -> tuple[int, int]:
    """Along a spatial axis: the taps outside the padding, and the outputs with none in it."""
    length, kernel = layer.inputs[0].shape[2 + axis], layer.inputs[1].shape[2 + axis]
    outputs = layer.outputs[0].shape[2 + axis]
    stride = layer.attributes.get("strides", (1, 1))[axis]
    dilation = layer.attributes.get("dilations", (1, 1))[axis]
    pad = layer.attributes.get("pads", (0, 0))[axis]
    if layer.attributes.get("auto_pad", "").startswith("SAME"):
        pad = max((outputs - 1) * stride + (kernel - 1) * dilation + 1 - length, 0) // 2
    offsets = range(-pad, kernel * dilation - pad, dilation)
    firsts = [max(_ceil(-offset, stride), 0) for offset in offsets]
    ends = [min(_ceil(length - offset, stride), outputs) for offset in offsets]
    return (sum(max(end - first, 0) for first, end in zip(firsts, ends)),
            max(min(ends) - max(firsts), 0))


def _epilogue(layer: Layer) -> Counts:
    size = layer.outputs[0].size
    counts: Counts = {"outputs": size}
    if "activation" in layer.attributes:
        counts[FUSED + layer.attributes["activation"]] = size
    if len(layer.inputs) > 3:
        counts[FUSED + "Add"] = size
    return counts


def _blocked_conv(layer: Layer, block: int) -> Work:
    batch, _, height, width = layer.outputs[0].shape
    filters, depth, kernel_height, kernel_width = layer.inputs[1].shape
    groups = layer.attributes.get("group", 1)
    stride = layer.attributes.get("strides", (1, 1))[1]
    sizes: Counts = {"output channels": filters, "input channels": depth * groups, "width": width,
                     "filter taps": kernel_height * kernel_width, "stride": stride}
    (rows, _), (columns, inner) = _taps(layer, 0), _taps(layer, 1)
    edge_taps, passes = columns - inner * kernel_width, _ceil(depth, block)
    if depth == 1 and groups > 1:
        kind = "depthwise Conv"
    elif depth < block:
        kind, passes = "Conv of few input channels", depth
    elif sizes["filter taps"] == 1 and not any(layer.attributes.get("pads", ())):
        kind, passes = "pointwise Conv", _ceil(depth, POINTWISE_DEPTH)
        if stride == 1:
            inner, height, width, rows = height * width, 1, height * width, 1
    else:
        kind = "Conv"

    # A row goes in tiles of pixels, but one at a time where the filter overlaps the padding.
    tile = 6 if block >= 16 else 3
    along = {"pixels": inner * kernel_width, "tiles": _ceil(inner, tile) * kernel_width,
             "edge pixels": edge_taps, "odd pixels": (inner % tile in (1, 4)) * kernel_width}
    blocks = _ceil(filters / groups, block)
    sets = dict.fromkeys(range(1, FILTER_SET + 1), 0)
    if kind == "depthwise Conv":
        sets = {1: filters // block}
    else:
        sets[FILTER_SET] = blocks // FILTER_SET * groups
        sets[blocks % FILTER_SET or FILTER_SET] += groups * (blocks % FILTER_SET > 0)
    counts: Counts = {f"{name} in sets of {size}": batch * n * depth * rows * count
                      for size, n in sets.items() for name, count in along.items()}
    counts["rows"] = batch * sum(sets.values()) * passes * height
    counts["edges"] = counts["rows"] * (width - inner)
    counts["partial sums"] = layer.outputs[0].size * passes
    counts |= _aliased(layer.outputs[0].size * depth * sizes["filter taps"],
                       block * height * width // 4)
    return Work(kind, counts | _epilogue(layer), sizes)


def _product(m: int, n: int, k: int, times: int) -> Counts:
    padded = _ceil(n, GEMM_COLUMNS) * GEMM_COLUMNS
    tiles = m // 12 + m % 12 // 6 + m % 6 // 3 + m % 3  # the rows go in the largest that fit
    return {"products": times, "multiplications": times * m * padded * k,
            "passes over the right": times * tiles * padded * k,
            "passes over the left": times * m * k * _ceil(n, GEMM_PANEL),
            "narrow columns": times * m * k * (padded // GEMM_COLUMNS % 2),
            "partial sums": times * m * padded * _ceil(k, GEMM_PANEL),
            "right elements": times * padded * k} | _aliased(times * m * padded * k, k)


def _conv(layer: Layer, block: int) -> Work:
    if layer.blocked:
        return _blocked_conv(layer, block)
    data, weights, output = layer.inputs[0].shape, layer.inputs[1].shape, layer.outputs[0].shape
    groups, taps = layer.attributes.get("group", 1), math.prod(weights[2:])
    stride = layer.attributes.get("strides", (1,))[-1]
    if layer.op == "ConvTranspose":
        m, n, k = weights[1] * taps, math.prod(data[2:]), weights[0] // groups
        kind, moved = "ConvTranspose", m * n
    else:
        m, n, k = weights[0] // groups, math.prod(output[2:]), weights[1] * taps
        kind = "unblocked depthwise Conv" if m == 1 else "unblocked Conv"
        moved = n * k * (taps > 1 or stride > 1)
    moved *= data[0] * groups
    counts = _product(m, n, k, data[0] * groups) | _epilogue(layer)
    counts |= {"unfolded": moved, "unfolded with a stride": moved * (stride > 1),
               "unfolded rows": moved / output[-1]}
    return Work(kind + " in 3D" * (len(data) > 4), counts,
                {"output channels": m, "filter size": k, "pixels": n, "width": output[-1],
                 "filter taps": taps, "stride": stride})


def _matmul(layer: Layer, _: int) -> Work:
    left, right, output = layer.inputs[0], layer.inputs[1], layer.outputs[0]
    n = output.shape[-1] if len(right.shape) > 1 else 1
    if len(right.shape) <= 2:
        m, k, times = output.size // n, right.size // n, 1
    else:
        m = output.shape[-2] if len(left.shape) > 1 else 1
        rows = left.shape[0 if layer.attributes.get("transBatchA") else -2:][0]
        k = rows if layer.attributes.get("transA") else left.shape[-1]
        times = output.size // (m * n)
    counts = _product(m, n, k, times) | _epilogue(layer)
    counts["biases"] = output.size * (len(layer.inputs) > 2)
    if layer.attributes.get("transA"):
        counts[FUSED + "Transpose"] = left.size
    if right.constant and len(right.shape) == 2:
        kind = "Gemm of one row" if m == 1 else "Gemm"
    else:
        kind = "MatMul"
        counts["transposed"] = counts["right elements"] * layer.attributes.get("transB", 0)
    return Work(kind, counts, {"rows": m, "columns": n, "depth": k})


def _pool(layer: Layer, _: int) -> Work:
    data, output = layer.inputs[0], layer.outputs[0]
    taps = math.prod(layer.attributes["kernel_shape"])
    stride = layer.attributes.get("strides", (1,))[-1]
    rows, padded = output.size / output.shape[-1], any(layer.attributes.get("pads", ()))
    kind = layer.op + " with indices" * (len(layer.outputs) > 1)
    return Work(kind + f" in {len(data.shape) - 2}D" * (len(data.shape) != 4),
                {"taps": output.size * taps, "outputs": output.size, "rows": rows,
                 "edges": rows * taps * padded, "planes": data.shape[0] * data.shape[1]},
                {"elements": data.size, "width": output.shape[-1], "filter taps": taps,
                 "stride": stride})


def _runs(kind: str, elements: int, length: float) -> Work:
    """A kernel that goes over its elements in contiguous runs of some length."""
    return Work(kind, {"elements": elements, "runs": elements / length,
                       "leftovers": elements / length * (length % 4)},
                {"elements": elements, "run length": length})


def _unary(layer: Layer, _: int) -> Work:
    kind, size = layer.op, layer.outputs[0].size
    if kind == "Pow":
        exponent = layer.inputs[1].values
        kind += " of 2 or 3" if exponent in ((2,), (3,)) else " of any exponent"
    elif layer.attributes.get("approximate") == "tanh":
        kind = "FastGelu"
    return Work(kind, {"elements": size}, {"elements": size})


def _binary(layer: Layer, _: int) -> Work:
    """A run ends where the operands begin to be broadcast in another way."""
    output, length, ways = layer.outputs[0], 1, set()
    for axis in range(-1, -len(output.shape) - 1, -1):
        if output.shape[axis] > 1:
            ways.add(tuple(len(t.shape) >= -axis and t.shape[axis] > 1 for t in layer.inputs))
            length *= output.shape[axis] if len(ways) == 1 else 1
    kind = layer.op if layer.op in ("Div", "PRelu") else "Add or Mul"
    return _runs(kind, output.size * max(len(layer.inputs) - 1, 1), length)


def _planes(layer: Layer, block: int) -> Work:
    data = layer.inputs[0]
    last = layer.attributes.get("channels_last")
    work = _runs(layer.op + " of interleaved channels" * bool(last),
                 max(data.size, layer.outputs[0].size), math.prod(data.shape[2:]))
    # It takes most of a block's planes to overflow a set.
    channels = layer.outputs[0].shape[-1 if last else 1]
    crowded = 1 - (channels % block < 3 * block // 4) * (channels % block) / channels
    work.counts.update(_aliased(layer.outputs[0].size * crowded, math.prod(data.shape[2:])))
    return work


def _normalise(layer: Layer, _: int) -> Work:
    data, axis = layer.inputs[0], layer.attributes.get("axis", -1)
    length = math.prod(data.shape[axis:])
    across = layer.op.endswith("Softmax") and length != data.shape[axis]
    return _runs(layer.op + " across rows" * across, data.size, length)


def first_reduced_axis(layer: Layer) -> int:
    axes = layer.attributes.get("axes") or [a for t in layer.inputs[1:] for a in t.values]
    return min((int(axis) % len(layer.inputs[0].shape) for axis in axes), default=0)


def _reduce(layer: Layer, _: int) -> Work:
    data = layer.inputs[0]
    length = math.prod(data.shape[first_reduced_axis(layer):])
    across = data.size != length * layer.outputs[0].size
    return _runs(layer.op + " across rows" * across, data.size,
                 length * layer.outputs[0].size // data.size if across else length)


def _transpose(layer: Layer, _: int) -> Work:
    data = layer.inputs[0]
    order = layer.attributes.get("perm", range(len(data.shape))[::-1])
    moved = [axis for axis in order if data.shape[axis] > 1]
    if moved == sorted(moved):
        return _runs("copy", data.size, data.size)
    last = max(place for place, axis in enumerate(order) if place != axis)
    length = math.prod(data.shape[last + 1:])
    if length > 1:
        return _runs("Transpose of rows", data.size, length)
    single = any(sorted(rest) == rest for rest in ([a for a in order if a != b] for b in order))
    work = _runs("Transpose" + " of several axes" * (not single), data.size, data.shape[moved[-1]])
    stride = math.prod(data.shape[moved[-1] + 1:])
    work.counts.update(_aliased(data.size, stride))
    work.sizes["stride"] = stride
    return work


def _copy(layer: Layer, _: int) -> Work:
    data, output = layer.inputs[0], layer.outputs[0]
    size = sum(tensor.size for tensor in layer.outputs)
    if layer.op == "Gather":
        return _runs("Gather", size, math.prod(data.shape[layer.attributes.get("axis", 0):][1:]))
    axis = max((a for a, pair in enumerate(zip(data.shape, output.shape)) if len(set(pair)) > 1),
               default=0)
    strided = layer.op == "Slice" and any(step != 1 for t in layer.inputs[4:] for step in t.values)
    kind = "Pad" if layer.op == "Pad" else "strided Slice" if strided else "copy"
    return _runs(kind, size, min(math.prod(data.shape[axis:]), math.prod(output.shape[axis:])))


def _resize(layer: Layer, _: int) -> Work:
    output = layer.outputs[0]
    return _runs(f"{layer.attributes.get('mode', 'nearest')} Resize", output.size, output.shape[-1])


def _view(layer: Layer, _: int) -> Work:
    return Work("view", {}, {})


COUNTERS: dict[str, Callable[[Layer, int], Work]] = {op: counter for ops, counter in (
    ("Conv FusedConv ConvTranspose", _conv),
    ("Gemm FusedGemm MatMul FusedMatMul", _matmul),
    ("MaxPool AveragePool", _pool),
    ("Relu LeakyRelu Clip Sigmoid HardSigmoid Tanh Erf Sqrt Pow Gelu BiasGelu FastGelu QuickGelu "
     "Cast", _unary),
    ("Add Sub Mul Sum Div PRelu", _binary),
    ("ReorderInput ReorderOutput GlobalAveragePool BatchNormalization InstanceNormalization",
     _planes),
    ("Softmax LogSoftmax LayerNormalization SkipLayerNormalization", _normalise),
    ("ReduceMean", _reduce),
    ("Transpose", _transpose),
    ("Concat Split Slice Gather Pad", _copy),
    ("Resize Upsample", _resize),
    ("Reshape Flatten Squeeze Unsqueeze Identity Dropout", _view),
) for op in ops.split()}


def _bytes(layer: Layer) -> tuple[int, int]:
    """Of data and of weights. Some layers read only as much as they write, and a view nothing."""
    written = sum(tensor.bytes for tensor in layer.outputs)
    if COUNTERS.get(layer.op) is _view:
        return 0, 0
    if layer.op in ("Gather", "Slice"):
        return 2 * written, 0
    return (written + sum(tensor.bytes for tensor in layer.inputs if not tensor.constant),
            sum(tensor.bytes for tensor in layer.inputs if tensor.constant))


def _multiplications(layer: Layer) -> float:
    counter = COUNTERS.get(layer.op)
    if counter is _conv:
        return layer.outputs[0].size * math.prod(layer.inputs[1].shape[1:])
    return layer.outputs[0].size * layer.inputs[0].shape[-1] if counter is _matmul else 0


def _missed(touched: float, cache_mib: float) -> float:
    share = 1 - cache_mib * MIB / max(touched, 1)
    return share if share >= MISSED_MIN else 0


def _memory(layer: Layer, context: Context) -> Counts:
    data, weights = _bytes(layer)
    awaited = REUSE / (REUSE + 4 * _multiplications(layer) / max(weights, 1))
    streams = {"calls": 1, "data": data, "weights": weights * awaited,
               "reused weights": weights * (1 - awaited)}
    shares = {f"{mib} MiB of footprint": _missed(context.footprint, mib)
              for mib in FOOTPRINT_CACHES_MIB}
    in_shared = _missed(context.footprint, FOOTPRINT_CACHES_MIB[0])
    shares |= {f"{mib} MiB of traffic": in_shared * _missed(context.traffic, mib)
               for mib in TRAFFIC_CACHES_MIB}
    counts = {f"data beyond {mib} MiB": data * _missed(data, mib) for mib in DATA_CACHES_MIB}
    counts |= {f"{name} beyond {cache}": amount * share
               for name, amount in streams.items() for cache, share in shares.items()}
    return streams | counts


def context_of(layers: list[Layer], ballast: int = 0) -> Context:
    """`ballast` is the bytes that are read between two runs."""
    data, weights = zip((0, 0), *map(_bytes, layers))
    arithmetic = BYTES_PER_MULTIPLICATION * sum(map(_multiplications, layers))
    return Context(max(data) + sum(weights) + ballast,
                   sum(data) + sum(weights) + ballast + arithmetic)


def count(layer: Layer, context: Context, block: int) -> Work:
    """`block` is the channels in a block. An unknown operator has no counts."""
    counter = COUNTERS.get(layer.op)
    if not counter:
        return Work(layer.op, {}, {})
    if counter is _view or not layer.inputs[0].size or not layer.outputs[0].size:
        return Work("view", _memory(layer, context), {})

    work = counter(layer, block)
    kind = "blocked " * (layer.blocked and "Reorder" not in layer.op) + work.kind
    if (element := layer.outputs[0].type) != "float32":
        kind += f" on {element}"
    return Work(kind, work.counts | _memory(layer, context), work.sizes)


def count_all(layers: list[Layer], block: int, ballast: int = 0) -> list[Work]:
    context = context_of(layers, ballast)
    return [count(layer, context, block) for layer in layers]

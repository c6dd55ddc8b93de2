"""For test_networks.py, under a python3 with onnxruntime. Takes the part's folder and a command."""
import json
import math
import random
import sys

import numpy as np
import onnx
import onnxruntime

sys.path.insert(0, sys.argv[1])
import calibration  # noqa: E402
import commands  # noqa: E402
import runtime  # noqa: E402
import work  # noqa: E402
from builder import Builder  # noqa: E402
from costs import Cost  # noqa: E402


def convolutional(widths):
    """A residual, a depthwise convolution with a gate, a concatenation and a flattening."""
    net = Builder()

    def conv(x, name, width, kernel=1, **options):
        return net.conv(x, widths.get(name, width), kernel, name=name, **options)

    x = net.activate("Relu", conv(net.input(1, 3, 32, 32), "stem", 64, 3))
    y = net.activate("Relu", conv(x, "expand", 192))
    y = conv(y, "depthwise", 192, 3, groups=y.shape[1])
    y = net.add("Mul", y, net.activate("Sigmoid", conv(net.squeeze(y), "gate", 192)))
    x = net.add("Add", conv(y, "project", 64), x)
    x = net.batch_norm(net.concat(conv(x, "left", 96), conv(x, "right", 128, 3)))
    x = net.flatten(net.pool("MaxPool", x, 8, 8))
    x = net.activate("Relu", net.dense(x, widths.get("hidden", 256), "hidden"))
    net.output(net.dense(x, 100, "classes"))
    return net.model


def single(make, *shape):
    net = Builder()
    net.output(make(net, net.input(*shape)))
    return net.model


def dynamic(**dimension):
    model = single(lambda net, x: net.dense(x, 256, "dense"), 1, 256)
    model.graph.input[0].type.tensor_type.shape.dim[0].CopyFrom(
        onnx.TensorShapeProto.Dimension(**dimension))
    return model


def write(folder):
    for name, model in {
        "convolutional": convolutional({}),
        "named": dynamic(dim_param="batch"),
        "unnamed": dynamic(),
        "unknown": single(lambda net, x: net.add("LRN", x, name="odd", size=3), 1, 8, 8, 8),
        "invented": single(lambda net, x: net.add("Frobnicate", x, name="odd"), 8),
        "fused": single(lambda net, x: net.add("Selu", net.dense(x, 64, "odd")), 8, 64),
        "hostile": single(lambda net, x: net.dense(x, 256, "a\x1b[2J\nb"), 64, 256),
        "mismatched": single(lambda net, x: net.add("Add", x, net.weights(3), name="odd"), 8),
        "varying": single(lambda net, x: net.add(
            "Cast", net.add("NonZero", x, name="odd"), to=onnx.TensorProto.FLOAT), 8),
    }.items():
        onnx.save(model, f"{folder}/{name}.onnx")
    onnx.save(convolutional({}), f"{folder}/external.onnx", save_as_external_data=True,
              location="weights")
    return {"runtime": runtime.VERSION, "block": runtime.block()}


def rebuild(path, widths):
    model = convolutional(json.loads(widths))
    onnx.save(model, path)
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {"input0": np.ones((1, 3, 32, 32), np.float32)})[0].shape


def calibrate(path):
    """Briefly, and whatever the machine's load makes of the times."""
    calibration.SECONDS, calibration.ROUNDS_MIN = 0, 2
    calibration.DRAFTED, calibration.CHOSEN, calibration.RUNS = 12, 8, (2, 2)
    commands.ERROR_REFUSED = math.inf
    sys.argv[1:] = "calibrate", path
    commands.run()


def learn():
    """A known cost, with noise and a few disturbed samples."""
    rng = random.Random(1)

    def sample(size):
        rows = rng.uniform(1, size / 100)
        return (work.Work("", {"calls": 1, "elements": size, "rows": rows, "idle": rng.random()},
                          {"elements": size}), 5000 + 2 * size + 300 * rows)

    works, times = zip(*(sample(10 ** rng.uniform(3, 6)) for _ in range(200)))
    cost = Cost.fit(works, [ns * rng.gauss(1, 0.02) * (1.5 if rng.random() < 0.05 else 1)
                            for ns in times])
    inside, outside = sample(3e4), sample(1e7)
    return {"ratios": [cost.time_ns(counted) / ns for counted, ns in (inside, outside)],
            "doubts": [cost.doubt(counted) for counted, _ in (inside, outside)]}


def steps():
    """The counts of a convolution, for each number of filters up to two blocks."""
    models = (single(lambda net, x: net.conv(x, n, 3), 1, 32, 8, 8)
              for n in range(1, 2 * runtime.block() + 1))
    return [next(counted.counts["outputs"] for counted in
                 work.count_all(runtime.Network(model).plan(), runtime.block())
                 if "Conv" in counted.kind) for model in models]


print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))

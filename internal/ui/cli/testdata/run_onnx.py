"""The Python side of TestONNXInRuntime.

`make` writes small models. `check COUNT` takes each ORIGINAL-SNR-SIZE.onnx through the checker and onnxruntime.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

WIDTH = 96


def model(opset, ir_version, dtype=np.float32, as_inputs=False):
    """Weights in every place: initializers, a constant, and both of those in branches that share names."""
    random = np.random.default_rng(1)
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def weight(name, *shape):
        return numpy_helper.from_array((random.normal(size=shape) / WIDTH**0.5).astype(dtype), name)

    def value(name, shape=(1, WIDTH)):
        return helper.make_tensor_value_info(name, kind, shape)

    def branch(name):
        nodes = [
            helper.make_node("Constant", [], ["inner"], value=weight("", WIDTH, WIDTH)),
            helper.make_node("MatMul", ["h", "inner"], ["i"]),
            helper.make_node("MatMul", ["i", "outer.weight"], [name]),
        ]
        return helper.make_graph(nodes, name, [], [value(name)])

    weights = [weight("conv.weight", WIDTH, 8, 3, 3), weight("bias", WIDTH), weight("outer.weight", WIDTH, WIDTH)]
    nodes = [
        helper.make_node("Conv", ["x", "conv.weight", "bias"], ["c"]),
        helper.make_node("Flatten", ["c"], ["f"]),
        helper.make_node("Constant", [], ["dense.weight"], value=weight("unused", WIDTH, WIDTH)),
        helper.make_node("Gemm", ["f", "dense.weight", "bias"], ["h"], transB=1),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch("first"), else_branch=branch("second")),
    ]
    inputs = [value("x", (1, 8, 3, 3)), helper.make_tensor_value_info("flag", TensorProto.BOOL, ())]
    if as_inputs:
        inputs += [value(w.name, w.dims) for w in weights]
    described = [value("dense.weight", (WIDTH, WIDTH))]
    graph = helper.make_graph(nodes, "main", inputs, [value("y")], weights, value_info=described)
    result = helper.make_model(graph, ir_version=ir_version, opset_imports=[helper.make_opsetid("", opset)])
    helper.set_model_props(result, {"author": "test"})
    return result


def rearranged(opset):
    """Weights that are moved about on the way to their layers, which onnxruntime's optimizer treats apart."""
    random = np.random.default_rng(3)
    inputs = 8 * 3 * 3
    moves = {
        "Transpose": (WIDTH, inputs),
        "Reshape": (WIDTH, inputs),
        "Squeeze": (1, inputs, WIDTH),
        "Identity": (inputs, WIDTH),
    }
    weights = [numpy_helper.from_array(random.normal(size=s).astype(np.float32), op) for op, s in moves.items()]
    weights.append(numpy_helper.from_array(np.array([inputs, WIDTH]), "shape"))
    nodes = [helper.make_node("Flatten", ["x"], ["f"])]
    for op in moves:
        nodes.append(helper.make_node(op, [op, "shape"] if op == "Reshape" else [op], [f"{op}.moved"]))
        nodes.append(helper.make_node("MatMul", ["f", f"{op}.moved"], [f"{op}.y"]))
    nodes.append(helper.make_node("Concat", [f"{op}.y" for op in moves], ["y"], axis=0))
    result = model(opset, 10)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, (len(moves), WIDTH))
    result.graph.CopyFrom(helper.make_graph(nodes, "main", result.graph.input, [y], weights))
    return result


def make():
    onnx.save(rearranged(19), "moved19.onnx")
    onnx.save(rearranged(21), "moved21.onnx")
    onnx.save(model(19, 9), "inline.onnx")
    onnx.save(model(19, 9, np.float16), "half.onnx")
    onnx.save(model(9, 3, as_inputs=True), "old.onnx")
    overridable = model(13, 7, as_inputs=True)
    for branch in overridable.graph.node[-1].attribute:
        branch.g.node[0].output[0] = branch.g.node[1].input[1] = branch.name + ".weight"
    onnx.save(overridable, "overridable.onnx")
    options = {"location": "external.onnx.data", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model(19, 8), "external.onnx", save_as_external_data=True, **options)


def outputs(path):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    dtype = np.float16 if "float16" in session.get_inputs()[0].type else np.float32
    x = np.random.default_rng(2).normal(size=(1, 8, 3, 3)).astype(dtype)
    return np.array([session.run(None, {"x": x, "flag": np.array(flag)})[0] for flag in (True, False)], np.float64)


def size(path):
    return sum(file.stat().st_size for file in Path().glob(f"{path}*"))


def check(count):
    paths = sorted(Path().glob("*-*-*.onnx"))
    assert len(paths) == count, paths
    for path in paths:
        name, least_snr, most_size = path.stem.split("-")
        original = f"{name}.onnx"
        onnx.checker.check_model(str(path), full_check=True)
        before, after = onnx.load(original), onnx.load(path)
        for field in ("opset_import", "metadata_props"):
            assert getattr(before, field) == getattr(after, field), (path, field)
        want, got = outputs(original), outputs(str(path))
        snr = 10 * np.log10(np.sum(want**2) / np.sum((want - got) ** 2))
        assert float(least_snr) <= snr < 100, (path, snr)
        assert size(path) <= float(most_size) * size(original), (path, size(path) / size(original))


onnxruntime.set_default_logger_severity(3)
if sys.argv[1] == "make":
    make()
else:
    check(int(sys.argv[2]))

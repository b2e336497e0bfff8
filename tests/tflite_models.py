"""TFLite files written from seeds, and what LiteRT makes of them. The schema here is LiteRT's, not the reader's."""

import flatbuffers
import numpy as np
import pytest

schema = pytest.importorskip("ai_edge_litert.schema_py_generated", reason="LiteRT has no build for this platform")
from ai_edge_litert.interpreter import Interpreter, OpResolverType  # noqa: E402

NONE, RELU, RELU_N1_TO_1, RELU6, TANH = range(5)
SAME, VALID = range(2)

_OPTIONS = {
    "CONV_2D": "Conv2D", "DEPTHWISE_CONV_2D": "DepthwiseConv2D", "AVERAGE_POOL_2D": "Pool2D", "MAX_POOL_2D": "Pool2D",
    "MEAN": "Reducer", "SUM": "Reducer", "REDUCE_MAX": "Reducer", "REDUCE_MIN": "Reducer", "SVDF": "SVDF",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM", "BATCH_MATMUL": "BatchMatMul",
    "L2_NORMALIZATION": "L2Norm", "REDUCE_PROD": "Reducer",
}  # fmt: skip
_FIXED_RANGES = {"LOGISTIC": (0, 1), "SOFTMAX": (0, 1), "TANH": (-1, 1), "L2_NORMALIZATION": (-1, 1)}
_KEEP_SCALE = {
    "AVERAGE_POOL_2D", "MAX_POOL_2D", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "CONCATENATION", "PACK",
    "UNPACK", "SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE", "PAD", "PADV2", "MIRROR_PAD", "GATHER", "TILE",
    "REVERSE_V2", "BROADCAST_TO", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND",
    "RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR", "REDUCE_MAX", "REDUCE_MIN", "MAXIMUM", "MINIMUM",
}  # fmt: skip
_MOST_TIME_WEIGHT = 512
"""With longer weights, the 32-bit sums of LiteRT's SVDF can wrap."""


class Writer:
    """A model whose activations have the type `dtype`, and values of about unit size. Tensors are their places."""

    def __init__(self, seed=0, dtype="int8"):
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.graph = self.subgraph()

    def subgraph(self):
        self.model.subgraphs.append(schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[]))
        return self.model.subgraphs[-1]

    @property
    def is_quantised(self):
        return self.dtype != "float32"

    def tensor(self, shape, dtype, grid=None, data=None, axis=0, **fields):
        """`grid` is a scale and a zero point, or a list of each."""
        self.model.buffers.append(schema.BufferT(data=None if data is None else list(data.astype(dtype).tobytes())))
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, dtype.upper()), **fields)
        tensor.name = f"t{len(self.graph.tensors)}"
        tensor.buffer = len(self.model.buffers) - 1
        if grid is not None:
            scales, zeros = np.broadcast_arrays(np.float32(np.ravel(grid[0])), np.ravel(grid[1]))
            fields = {"scale": scales.tolist(), "zeroPoint": zeros.tolist(), "quantizedDimension": axis}
            tensor.quantization = schema.QuantizationParametersT(**fields)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def shape(self, x):
        return tuple(map(int, self.graph.tensors[x].shape))

    def grid(self, x):
        quantisation = self.graph.tensors[x].quantization
        return quantisation and (quantisation.scale[0], quantisation.zeroPoint[0])

    def grid_for(self, low, high):
        if not self.is_quantised:
            return None
        if self.dtype == "int16":
            return max(high, -low) / 32768, 0
        scale = (high - low) / 256
        return scale, round(-low / scale) + np.iinfo(self.dtype).min

    def any_grid(self, is_positive=False):
        return self.grid_for(0 if is_positive else -self.rng.uniform(1.5, 4), self.rng.uniform(1.5, 4))

    def input(self, *shape, grid=None, **fields):
        self.graph.inputs.append(self.tensor(shape, self.dtype, grid or self.any_grid(), **fields))
        return self.graph.inputs[-1]

    def constant(self, values, grid=None):
        """Real values in the type of the activations."""
        values = np.asarray(values, float)
        grid = grid or self.any_grid()
        if grid:
            limits = np.iinfo(self.dtype)
            values = np.clip(np.rint(values / grid[0]) + grid[1], limits.min, limits.max)
        return self.tensor(values.shape, self.dtype, grid, values)

    def weights(self, shape, axis=None, dtype=None):
        """With a scale for each place along `axis`, or else with one."""
        dtype = dtype or {"int16": "int8"}.get(self.dtype, self.dtype)
        channels = shape[axis or 0]
        values = self.rng.normal(size=shape) / np.sqrt(np.prod(shape) / channels)
        if "float" in dtype:
            return self.tensor(shape, dtype, data=values)
        others = None if axis is None or dtype == "uint8" else tuple(set(range(len(shape))) - {axis})
        scales = np.abs(values).max(axis=others, keepdims=True) / (_MOST_TIME_WEIGHT if dtype == "int16" else 127)
        zero = 128 if dtype == "uint8" else 0
        return self.tensor(shape, dtype, (scales, zero), np.rint(values / scales) + zero, axis or 0)

    def bias(self, x, weights, channels):
        values = self.rng.normal(0, 0.3, channels)
        if not self.is_quantised:
            return self.tensor([channels], "float32", data=values)
        scales = self.grid(x)[0] * np.array(self.graph.tensors[weights].quantization.scale)
        dtype = "int64" if self.dtype == "int16" else "int32"
        return self.tensor([channels], dtype, (scales, 0), np.rint(values / scales))

    def add(self, kind, inputs, outputs, intermediates=None, custom=None, **options):
        """Lists among the inputs become constants of int32."""
        number = getattr(schema.BuiltinOperator, kind)
        code = schema.OperatorCodeT(deprecatedBuiltinCode=min(number, 127), builtinCode=number, customCode=custom)
        code.version = 2 if kind == "BROADCAST_TO" else 1
        self.model.operatorCodes.append(code)
        inputs = [self.tensor(np.shape(x), "int32", data=np.array(x)) if isinstance(x, list) else x for x in inputs]
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, outputs, intermediates=intermediates)
        name = f"{_OPTIONS.get(kind, kind.title().replace('_', ''))}Options"
        if hasattr(schema, name):
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
            operator.builtinOptions = getattr(schema, f"{name}T")(**options)
        self.graph.operators.append(operator)

    def op(self, kind, *inputs, count=None, dtype=None, grid=None, **options):
        """The output of a new operator, or a list of `count`. LiteRT is asked for their shapes."""
        if kind in _KEEP_SCALE:
            grid = self.grid(next(x for x in inputs if not isinstance(x, list)))
        elif kind in _FIXED_RANGES:
            grid = self.grid_for(*_FIXED_RANGES[kind])
        elif grid is None and dtype is None:
            grid = self.any_grid(options.get("fusedActivationFunction") in (RELU, RELU6))
        outputs = [self.tensor([], dtype or self.dtype, grid) for _ in range(count or 1)]
        self.add(kind, inputs, outputs, **options)
        interpreter = reference_interpreter(self.content(*outputs))
        interpreter.invoke()
        for x in outputs:
            self.graph.tensors[x].shape = list(interpreter.get_tensor(x).shape)
        return outputs if count else outputs[0]

    def dense(self, x, units, activation=NONE, by_channel=False, **options):
        fan_in = self.shape(x)[-1] if options.get("keepNumDims") else int(np.prod(self.shape(x)))
        weights = self.weights((units, fan_in), 0 if by_channel else None)
        bias = self.bias(x, weights, units)
        return self.op("FULLY_CONNECTED", x, weights, bias, fusedActivationFunction=activation, **options)

    def conv(
        self, x, channels, kernel=(3, 3), strides=(1, 1), activation=NONE, *, depthwise=False, groups=1, **options
    ):
        shape = (1, *kernel, channels) if depthwise else (channels, *kernel, self.shape(x)[-1] // groups)
        weights = self.weights(shape, 3 if depthwise else 0)
        options |= {"strideH": strides[0], "strideW": strides[1], "fusedActivationFunction": activation}
        if depthwise:
            options["depthMultiplier"] = channels // self.shape(x)[-1]
        kind = "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
        return self.op(kind, x, weights, self.bias(x, weights, channels), **options)

    def pool(self, kind, x, kernel=(2, 2), strides=(2, 2), **options):
        sizes = {"filterHeight": kernel[0], "filterWidth": kernel[1], "strideH": strides[0], "strideW": strides[1]}
        return self.op(f"{kind}_POOL_2D", x, **sizes, **options)

    def delay_line(self, x, steps):
        """`x` after its `steps` earlier values along axis 1, which a resource variable holds."""
        shape = (1, steps, *self.shape(x)[2:])
        grid = self.grid(x)
        name = f"line{x}"
        main = self.graph
        if len(self.model.subgraphs) == 1:
            self.subgraph()
            self.add("CALL_ONCE", [], [], initSubgraphIndex=1)
            main.operators.insert(0, main.operators.pop())
        self.graph = self.model.subgraphs[1]
        self.add("ASSIGN_VARIABLE", [self._handle(name), self.constant(self.rng.normal(size=shape), grid)], [])
        self.graph = main
        handle = self._handle(name)
        past = self.tensor(shape, self.dtype, grid)
        self.add("READ_VARIABLE", [handle], [past])
        line = self.op("CONCATENATION", past, x, axis=1)
        kept = self.op("SLICE", line, [0, self.shape(x)[1]] + [0] * (len(shape) - 2), [-1] * len(shape))
        self.add("ASSIGN_VARIABLE", [handle, kept], [])
        return line

    def _handle(self, name):
        handle = self.tensor([], "resource")
        self.add("VAR_HANDLE", [], [handle], container="", sharedName=name)
        return handle

    def lstm(self, x, cells, *, coupled=False, peepholes=False, projection=None, **options):
        outputs = projection or cells
        gates = [not coupled, True, True, True]
        weights = [self.weights((cells, self.shape(x)[-1])) if gate else -1 for gate in gates]
        recurrent = [self.weights((cells, outputs)) if gate else -1 for gate in gates]
        peeps = [self.constant(self.rng.normal(size=cells)) if peepholes and gate else -1 for gate in gates[:3]]
        biases = [self.bias(x, each, cells) if each >= 0 else -1 for each in weights]
        projected = [self.weights((outputs, cells)), self.bias(x, None, outputs)] if projection else [-1, -1]
        grid = self.grid_for(-0.9, 1.0)
        held = self.tensor((1, outputs), self.dtype, grid, isVariable=True)
        cell = self.tensor((1, cells), *(("int16", (2.0**-12, 0)) if grid else ("float32",)), isVariable=True)
        if grid:
            options["intermediates"] = [
                *(self.tensor([0], "float32") for _ in range(4)),
                self.tensor([0], "int8", grid),
            ]
        inputs = x, *weights, *recurrent, *peeps, *biases, *projected, held, cell, -1, -1, -1, -1
        return self.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *inputs, grid=grid, fusedActivationFunction=TANH, **options)

    def svdf(self, x, units, rank, memory):
        filters = units * rank
        features = self.weights((filters, self.shape(x)[-1]))
        times = self.weights((filters, memory), dtype="int16" if self.is_quantised else None)
        kept = ("int16", (self.rng.uniform(1e-4, 3e-4), 0)) if self.is_quantised else ("float32",)
        state = self.tensor((1, filters * memory), *kept, isVariable=True)
        bias = self.bias(state, times, units)
        return self.op("SVDF", x, features, times, bias, state, rank=rank, fusedActivationFunction=RELU)

    def content(self, *outputs):
        self.model.subgraphs[0].outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, path, *outputs):
        path.write_bytes(self.content(*outputs))
        return path

    def rows(self, count):
        """Data in the types of the inputs."""
        parts = []
        for x in self.model.subgraphs[0].inputs:
            values = self.rng.normal(size=(count, np.prod(self.shape(x))))
            if self.grid(x):
                scale, zero = self.grid(x)
                values = np.clip(np.rint(values / scale) + zero, np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
            parts.append(values.astype(np.float32))
        return np.hstack(parts)


def reference_interpreter(content):
    kernels = OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels, num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def litert_outputs(content, rows, *, resets=False):
    """A row of all the outputs for each row of all the inputs. Unless it `resets`, the rows are steps in time."""
    interpreter = reference_interpreter(content)
    inputs = interpreter.get_input_details()
    outputs = [each["index"] for each in interpreter.get_output_details()]
    ends = np.cumsum([each["shape"].prod() for each in inputs])
    results = []
    for row in np.reshape(rows, (len(rows), -1)):
        for each, part in zip(inputs, np.split(row, ends[:-1]), strict=True):
            interpreter.set_tensor(each["index"], part.reshape(each["shape"]).astype(each["dtype"]))
        if resets:
            interpreter.reset_all_variables()
        interpreter.invoke()
        results.append(np.concatenate([interpreter.get_tensor(place).ravel() for place in outputs]))
    return np.array(results, float)

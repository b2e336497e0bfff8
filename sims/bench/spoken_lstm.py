"""Train a two-layer LSTM of 20 units on the spoken digits, and write it as ONNX.

python sims/bench/spoken_lstm.py spoken_digits.npz lstm.onnx
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit, softmax

UNITS = 20
CLASSES = 10
EPOCHS = 15
BATCH = 60


def forward(weights: np.ndarray, xs: np.ndarray) -> tuple[np.ndarray, list[tuple[np.ndarray, ...]]]:
    """One layer over (step, row, value). `weights` acts on an input, the state and 1, with ONNX's order of gates."""
    hidden = np.zeros((xs.shape[1], UNITS))
    cell = np.zeros_like(hidden)
    outputs = []
    tape = []
    for x in xs:
        joined = np.hstack([x, hidden, np.ones((len(x), 1))])
        sums = joined @ weights
        entry, leave, forget = np.split(expit(sums[:, : 3 * UNITS]), 3, axis=1)
        candidate = np.tanh(sums[:, 3 * UNITS :])
        earlier = cell
        cell = forget * earlier + entry * candidate
        bent = np.tanh(cell)
        hidden = leave * bent
        outputs.append(hidden)
        tape.append((joined, entry, leave, forget, candidate, earlier, bent))
    return np.array(outputs), tape


def backward(weights: np.ndarray, tape: list[tuple[np.ndarray, ...]], slopes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The slopes of the loss in a layer's weights and in its inputs, from those in its outputs."""
    by_weight = np.zeros_like(weights)
    by_input = []
    by_hidden = np.zeros_like(slopes[0])
    by_cell = np.zeros_like(by_hidden)
    for (joined, entry, leave, forget, candidate, earlier, bent), slope in zip(tape[::-1], slopes[::-1], strict=True):
        by_hidden = by_hidden + slope
        by_cell = by_cell + by_hidden * leave * (1 - bent**2)
        gates = np.hstack([entry, leave, forget])
        by_gate = np.hstack([by_cell * candidate, by_hidden * bent, by_cell * earlier]) * gates * (1 - gates)
        by_sum = np.hstack([by_gate, by_cell * entry * (1 - candidate**2)])
        by_weight += joined.T @ by_sum
        by_joined = by_sum @ weights[:-1].T
        by_input.append(by_joined[:, :-UNITS])
        by_hidden = by_joined[:, -UNITS:]
        by_cell = by_cell * forget
    return by_weight, np.array(by_input[::-1])


def train(rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The weights of both layers and of the head, by Adam. The head reads the last state."""
    shapes = [(rows.shape[2] + UNITS + 1, 4 * UNITS), (2 * UNITS + 1, 4 * UNITS), (UNITS, CLASSES)]
    weights = [rng.uniform(-1, 1, shape) / np.sqrt(UNITS) for shape in shapes]
    for layer in weights[:2]:
        layer[-1, 2 * UNITS : 3 * UNITS] = 2  # At first the cells forget little.
    means = [np.zeros(shape) for shape in shapes]
    squares = [np.zeros(shape) for shape in shapes]
    batches = [batch for _ in range(EPOCHS) for batch in rng.permutation(len(rows)).reshape(-1, BATCH)]
    for step, batch in enumerate(batches, 1):
        first, first_tape = forward(weights[0], rows[batch].swapaxes(0, 1))
        second, second_tape = forward(weights[1], first)
        errors = (softmax(second[-1] @ weights[2], axis=1) - np.eye(CLASSES)[labels[batch]]) / BATCH
        slopes = np.zeros_like(second)
        slopes[-1] = errors @ weights[2].T
        by_second, slopes = backward(weights[1], second_tape, slopes)
        by_first, _ = backward(weights[0], first_tape, slopes)
        rate = 0.02 * (1 - step / len(batches))
        for own, slope, mean, square in zip(
            weights, [by_first, by_second, second[-1].T @ errors], means, squares, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            own -= rate * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return weights


def as_onnx(weights: list[np.ndarray], mean: np.ndarray, spread: np.ndarray, steps: int) -> onnx.ModelProto:
    constants = {"mean": mean, "spread": spread, "head": weights[2]}
    nodes = [
        helper.make_node("Sub", ["x", "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "spread"], ["scaled"]),
        helper.make_node("Transpose", ["scaled"], ["sequence0"], perm=[1, 0, 2]),
    ]
    for layer, own in enumerate(weights[:2]):
        names = [f"{part}{layer}" for part in "WRB"]
        parts = [own[: -UNITS - 1].T, own[-UNITS - 1 : -1].T, np.append(own[-1], 0 * own[-1])]
        constants |= {name: part[None] for name, part in zip(names, parts, strict=True)}
        nodes += [
            helper.make_node("LSTM", [f"sequence{layer}", *names], [f"all{layer}", f"last{layer}"], hidden_size=UNITS),
            helper.make_node("Squeeze", [f"all{layer}"], [f"sequence{layer + 1}"], axes=[1]),
        ]
    nodes[-1] = helper.make_node("Squeeze", ["last1"], ["state"], axes=[0])
    nodes += [helper.make_node("MatMul", ["state", "head"], ["scores"]), helper.make_node("Softmax", ["scores"], ["y"])]
    graph = helper.make_graph(
        nodes,
        "spoken_lstm",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", steps, len(mean)])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", CLASSES])],
        [numpy_helper.from_array(values.astype(np.float32), name) for name, values in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=8)


def main(data_path: str, model_path: str) -> None:
    data = np.load(data_path)
    mean = data["x_train"].mean(axis=(0, 1))
    spread = data["x_train"].std(axis=(0, 1))
    weights = train((data["x_train"] - mean) / spread, data["y_train"], np.random.default_rng(0))
    states = forward(weights[1], forward(weights[0], ((data["x_test"] - mean) / spread).swapaxes(0, 1))[0])[0]
    print(f"test accuracy {np.mean((states[-1] @ weights[2]).argmax(axis=1) == data['y_test']):.1%}")
    onnx.save(as_onnx(weights, mean, spread, data["x_train"].shape[1]), model_path)


if __name__ == "__main__":
    main(*sys.argv[1:])

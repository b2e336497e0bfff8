"""The names that a model gives its layers, such as `fc1`, for the cells that compute them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby

import onnx

from neurohw.netlist import Activation, Cell, Mac, Softmax
from neurohw.netlist.layers import begins_layer

_LONGEST_NAME = 60
_RESERVED = re.compile(r"x\d*|state\d+|inputs|class|scores|outputs|.*\.full")
"""What later stages call cells of their own."""
_MADE_UP = re.compile(r"node_.*|n\d+|.*__\d+|[A-Z][a-z][A-Za-z]*_?\d*|ReLU\d+|\w\w_[A-Z]\w*|\d+_.*")
"""How exporters name nodes that the user did not: `node_linear`, `LSTM__9`, `Gemm_3`, `Times212`."""


def layer_path(node: onnx.NodeProto) -> str | None:
    """The module or the layer that a node came from, with dots between its levels, if the file says."""
    if not isinstance(node.name, str):
        return None  # Protocol Buffers gives a name as bytes where it is not UTF-8.
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            # The last is the node's own name.
            return _usable("".join(re.findall(r"'([^']*)'", str(entry.value))[-2:-1]))
    if node.name.startswith("/"):
        return _usable(_torch_path(node.name.split("/")[1:-1]))
    weights = [name.removesuffix(".weight") for name in node.input[1:2] if name.endswith(".weight")]
    if weights:
        return _usable(weights[0])
    if "/" in node.name:
        return keras_layer(node.name)
    is_made_up = node.op_type in node.name or _MADE_UP.fullmatch(node.name)
    return None if is_made_up else _usable(node.name)


def keras_layer(name: str) -> str | None:
    """The layer in the name of a TensorFlow node or tensor. Of several nodes that were fused, its own is the last."""
    scopes = name.split(";")[-1].removesuffix("/ReadVariableOp").split("/")
    return _usable("".join(scopes[-2:-1]))


def _torch_path(scopes: Iterable[str]) -> str:
    """PyTorch repeats a container's name in that of each member: /body/body.1/fc is body.1.fc."""
    path: list[str] = []
    for scope in scopes:
        if path and scope.startswith(f"{path[-1]}."):
            path.pop()
        path.append(scope)
    return ".".join(path)


def _usable(path: str) -> str | None:
    """A bare place in a `Sequential`, such as 2, says less than `dense2` does."""
    has_letters = any(character.isalpha() for character in path)
    return path if has_letters and path.isprintable() and len(path) <= _LONGEST_NAME else None


def own_names(cells: Mapping[str, Cell], paths: Mapping[str, str]) -> dict[str, str]:
    """The model's name for each cell that has one. `cells` and `paths` go by the cells' numbered names, such as dense1.

    The cell that begins a layer takes the layer's name. Where a layer has several, as an LSTM does, each is called
    `layer.numbered`. An activation takes a name that is its alone.
    """
    names: dict[str, str] = {}
    heads = [name for name, cell in cells.items() if begins_layer(cell)]
    counts = Counter(paths.values())
    containers = {path[: dot.start()] for path in counts for dot in re.finditer(r"\.", path)}
    used = set()
    for path, run in groupby(heads, key=paths.get):
        members = list(run)
        if len(members) > 1 and isinstance(cells[members[-1]], Softmax):
            members.pop()  # It is the activation of a Keras layer.
        # A block's name would say little of the residual sum that joins its layers.
        only_joins = path in containers and len(members) == 1 and not isinstance(cells[members[0]], Mac)
        if path is not None and path not in used and not only_joins:
            used.add(path)
            names |= {name: path if len(members) == 1 else f"{path}.{name}" for name in members}
    for name, path in paths.items():
        is_alone = counts[path] == 1 and path not in containers
        if isinstance(cells[name], Activation) and is_alone and not path.rpartition(".")[2].isdigit():
            names[name] = path
    for numbered, name in names.items():
        # A numbered name keeps its meaning, even if the model has given it to another layer.
        if _RESERVED.fullmatch(name) or (name in cells and name != numbered):
            names[numbered] = f"model.{name}"
    is_distinct = len({*names.values(), *(cells.keys() - names.keys())}) == len(cells)
    return {numbered: name for numbered, name in names.items() if name != numbered} if is_distinct else {}

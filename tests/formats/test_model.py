import onnx
import pytest

from neurohw.errors import InputError
from neurohw.formats.model import read_model
from neurohw.sim.golden import simulate
from tests.onnx_graphs import graph


def test_each_format_in_any_letter_case(tmp_path):
    onnx.save(graph("float[N, 2] x", "y = ReduceMin<axes = [1]>(x)"), tmp_path / "and.ONNX", format="protobuf")
    (tmp_path / "and.Blif").write_text(".model and\n.inputs a b\n.outputs y\n.names a b y\n11 1\n.end\n")
    (tmp_path / "and.PLA").write_text(".i 2\n.o 1\n11 1\n.e\n")
    read_model(tmp_path / "and.ONNX").save(tmp_path / "and.JSON")
    for path in tmp_path.iterdir():
        netlist = read_model(path).without_gate_delays()
        assert simulate(netlist, [[0, 0], [0, 1], [1, 0], [1, 1]]).ravel().tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    "name, message",
    [
        ("net.pt", "torch.onnx.export"),
        ("net.keras", "tf2onnx"),
        ("net.pkl", "skl2onnx"),
        ("data.csv", "ends in .onnx, .tflite, .blif, .pla or .json"),
        ("absent.onnx", "cannot be read"),
    ],
)
def test_other_files_get_a_remedy(name, message, tmp_path):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_model(tmp_path / name)


def test_the_collected_exports_are_read(shared):
    paths = [path for path in (shared / "cases/imports").iterdir() if path.suffix != ".blif"]
    assert len(paths) >= 10 and all(read_model(path).output_size for path in paths)

import re
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from typer.testing import CliRunner

from neurohw import open_build
from neurohw.cli import app
from neurohw.flow.digital.demo import DEMO_DATA
from tests.small_models import COLUMNS, classifier, contents, exclusive_or, labelled_rows, write_csv

LOOP = """{"format": "neurohw-netlist", "version": 1, "outputs": ["a"], "cells": [
    {"kind": "scale", "name": "a", "inputs": ["b"]}, {"kind": "scale", "name": "b", "inputs": ["a"]}]}"""


def neurohw(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    classifier().save("trees.json")
    write_csv("trees.csv", [*COLUMNS, "label"], *labelled_rows())


@pytest.fixture
def earlier(tmp_path):
    """Stands for a build folder in `out`, and gives its files."""
    (tmp_path / "out").mkdir()
    (tmp_path / "out/.neurohw").write_text("top.v\n")
    (tmp_path / "out/top.v").write_text("earlier")
    return contents(tmp_path / "out")


def test_build_run_verify_and_show(tmp_path):
    built = neurohw(
        "build trees.json --data trees.csv -o out --agreement 0.95 --input-range=-8:8 --stages 0 --name pick"
    )
    assert built.exit_code == 0, built.stderr
    assert "(limit: 95%)" in built.stdout and "combinational" in built.stdout
    (tmp_path / "new.csv").write_text("depth,height,width\n4,1,-7\n0,0,99\n")
    ran = neurohw("run out --data new.csv -o classes.csv")
    assert "'width' in 1 row" in ran.stdout
    assert (tmp_path / "classes.csv").read_text() == "class\ncedar\nash\n"
    assert neurohw("verify out --data trees.csv").stdout.startswith("passed: ")
    assert "argmax" in neurohw("show out").stdout

    width = open_build("out").design.input_width
    (tmp_path / "out/pick.v").write_text(
        f"module pick(input [{width - 1}:0] x, output [1:0] y); assign y = 0; endmodule"
    )
    failed = neurohw("verify out")
    assert failed.exit_code == 1
    assert failed.stderr.startswith("error: ") and not failed.stdout


def test_show_lists_the_cells_and_draws_them(tmp_path):
    exclusive_or().save("xor.json")
    lines = neurohw("show xor.json -o xor.svg").stdout.splitlines()
    assert [line.split()[1] for line in lines[1:6]] == ["input", "gate", "delay", "gate", "delay"]
    assert "<svg" in (tmp_path / "xor.svg").read_text()


@pytest.mark.slow
def test_demo(tmp_path):
    done = neurohw("demo")
    assert done.exit_code == 0, done.stderr
    assert len(re.findall(r"the Verilog, with .* 9\d\.\d%", done.stdout)) == 2
    whole, traded = (open_build(folder).report for folder in ("demo", "demo/traded"))
    assert whole.fidelity.network.fate == "kept" and 3 * traded.size.logic_cells < whole.size.logic_cells


@pytest.mark.parametrize(
    ("content", "arguments", "words"),
    [
        ((DEMO_DATA / "model.onnx").read_bytes()[:5000], "bad.onnx --data trees.csv", ["bad.onnx"]),
        (b"a,b\n1,2\n", "trees.json --data bad.csv", ["bad.csv", "2", "3"]),
        (b"a,b,c\n1,2,3\n4,five,6\n", "trees.json --data bad.csv", ["bad.csv", "line 3", "five"]),
        (b"a,b,c\n1,2,3\n4,NaN,6\n", "trees.json --data bad.csv", ["bad.csv", "line 3", "(b)"]),
        (b"", "trees.json --data bad.csv", ["bad.csv"]),
        (b"a,b,c\n", "trees.json --data bad.csv", ["bad.csv"]),
        (LOOP.encode(), "bad.json", ["bad.json", "a -> b", "delay"]),
        (None, "trees.json --data trees.csv --name wire", ["'wire'", "keyword"]),
        (None, "trees.json --data trees.csv --input-range 0-5", ["'0-5'", "0:255"]),
        (None, "trees.json --data trees.csv --input-range 5:0", ["5", "0"]),
        (None, "trees.json --data trees.csv --input-format float", ["'float'", "u8"]),
        (None, "trees.json --data trees.csv --output both", ["'both'", "scores"]),
        (None, "trees.json --data trees.csv --target age", ["trees.csv", "'age'"]),
        (None, "trees.json --data trees.csv --formats missing.json", ["missing.json"]),
        (None, "trees.json --data missing.csv", ["missing.csv"]),
        (None, "missing.onnx", ["missing.onnx"]),
        (None, "trees.json", ["--data"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_message_and_loses_nothing(tmp_path, earlier, content, arguments, words):
    if content is not None:
        (tmp_path / words[0]).write_bytes(content)
    done = neurohw(f"build {arguments} -o out")
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert all(word in done.stderr for word in words), done.stderr
    assert contents(tmp_path / "out") == earlier
    assert not list(tmp_path.rglob(".neurohw-*"))


def test_a_folder_of_the_users_is_never_cleared(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/top.v").write_text("mine")
    for line in (
        "build trees.json --data trees.csv -o mine",
        "demo -o mine",
        "verify mine",
        "build trees.json -o trees.csv",
    ):
        assert neurohw(line).exit_code == 2
    assert contents(tmp_path / "mine") == {"top.v": b"mine"}


def test_a_bad_row_leaves_the_earlier_results(tmp_path):
    (tmp_path / "results.csv").write_text("earlier")
    with open("trees.csv", "a") as table:
        table.write("1,2,oops,ash\n")
    done = neurohw("run trees.json --data trees.csv -o results.csv")
    assert done.exit_code == 2 and "line 202" in done.stderr
    assert (tmp_path / "results.csv").read_text() == "earlier"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_leaves_the_earlier_one(tmp_path, earlier, interrupt):
    command = [sys.executable, "-m", "neurohw", "build", "trees.json", "--data", "trees.csv", "-o", "out"]
    # A test run that was started in the background passes on that Ctrl-C is ignored.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as process:
        while process.poll() is None and not list(tmp_path.glob("out/.neurohw-*/fresh/interface.json")):
            time.sleep(0.02)
        process.send_signal(interrupt)
        assert (process.stderr.read(), process.wait()) == ("interrupted\n", 130)
    assert contents(tmp_path / "out") == earlier
    assert not list(tmp_path.rglob(".neurohw-*"))


@pytest.mark.parametrize(
    "work",
    [
        "ctypes.CFUNCTYPE(None)(interrupt)(); raise RuntimeError('no compiled object yet')",
        "ctypes.CFUNCTYPE(None)(interrupt)()\n    while True: pass",
        "pydantic.TypeAdapter(typing.Annotated[int, pydantic.PlainSerializer(lambda _: interrupt())]).dump_python(1)",
    ],
)
def test_an_interrupt_that_a_callback_drops_or_disguises_still_stops_the_command(work):
    script = f"""
import ctypes, pydantic, signal, typing, neurohw.cli as cli

def interrupt():
    signal.raise_signal(signal.SIGTERM)

def compile_kernel():
    {work}

cli.app.command("compile")(cli._for_terminal(compile_kernel))
cli.main()
"""
    result = subprocess.run([sys.executable, "-c", script, "compile"], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (130, "interrupted\n")

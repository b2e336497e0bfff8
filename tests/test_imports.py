import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import neurohw

PACKAGE = Path(neurohw.__file__).parent
LAYERS = (
    "errors", "progress", "files", "proportions", "templates", "netlist", "sim", "networks", "formats", "learning",
    "integer", "fixed", "tools", "hdl", "verify", "measure", "report", "flow", "cli", "__init__", "__main__",
)  # fmt: skip


def imported_names(path):
    """Every import in a file, those inside functions included, as a tuple of its dotted parts."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}:{node.lineno} has a relative import"
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


def test_imports_point_one_way():
    backward = []
    for path in PACKAGE.rglob("*.py"):
        own = LAYERS.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
        for name in imported_names(path):
            if name[0] == "neurohw" and (len(name) == 1 or name[1] not in LAYERS[: own + 1]):
                backward.append(f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}")
    assert not backward


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "neurohw", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"amaranth", "matplotlib", "numba", "numpy", "onnx", "pydantic", "rich"}


def test_every_public_name_loads():
    assert "build" in neurohw.__all__
    for name in neurohw.__all__:
        assert callable(getattr(neurohw, name)), name


def test_every_imported_package_is_declared():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    lines = project["dependencies"] + extras["fpga"] + extras["cluster"] + extras["tflite"] + extras["litex"]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    imported = {name[0] for path in PACKAGE.rglob("*.py") for name in imported_names(path)}
    providers = {"serial": ["pyserial"], **packages_distributions()}  # The extras need not be installed.
    undeclared = [
        module
        for module in imported - sys.stdlib_module_names - {"neurohw"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert not undeclared

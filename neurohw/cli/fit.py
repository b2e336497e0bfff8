import re
from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.options import Decimal, Header
from neurohw.errors import InputError


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def _sizes(option: str, text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*\d{1,9}(\s*[,x ]\s*\d{1,9})*\s*", text):
        raise InputError(f"--{option} cannot be {text!r}. Give whole numbers, such as 16 or 16,8.")
    return tuple(map(int, re.findall(r"\d+", text)))


def _parse(name: str, value: Any) -> Any:
    if name in ("hidden", "shape"):
        return () if value == "0" else _sizes(name, value)
    if name == "spread" and value != "rule":
        try:
            return float(value)
        except ValueError:
            raise InputError(f"--spread cannot be {value!r}. Give a distance, or rule.") from None
    return value.lower().replace("-", "_") if isinstance(value, str) else value


def fit(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND", help="mlp, rbf, lut, perceptron, linear, fuzzy, genetic, cluster, kohonen or hebb."
        ),
    ],
    data: Annotated[Path, _option("A CSV table or a .npy array, one sample a row.", "DATA")],
    output: Annotated[Path, typer.Option("--out", "-o", metavar="NET.json", help="The netlist to write.")],
    target: Annotated[
        list[str] | None, _option("The column to learn, or an array; repeat for more. [label]", "COLUMN|LABELS.npy")
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    task: Annotated[str | None, _option("classify or regress. [by the target]", "TASK")] = None,
    plot: Annotated[Path | None, _option("A .png, .svg or .pdf file. [NET.fit.png]", "FILE")] = None,
    validation: Annotated[float, typer.Option(help="The share of rows held back for the score.")] = 0.2,
    seed: Annotated[int, typer.Option(help="The same seed gives the same network.")] = 0,
    hidden: Annotated[str | None, _option("mlp, genetic: hidden layer sizes, such as 16,8.", "SIZES")] = None,
    activation: Annotated[str | None, _option("mlp: relu, tanh, bipolar or unipolar. Also perceptron, hebb.")] = None,
    optimiser: Annotated[str | None, _option("mlp: adam or momentum.")] = None,
    momentum: Annotated[float | None, _option("mlp: the share of each step that carries on.")] = None,
    decay: Annotated[float | None, _option("mlp: weight decay.")] = None,
    rule: Annotated[str | None, _option("perceptron: perceptron, delta, widrow-hoff or correlation.")] = None,
    rate: Annotated[float | None, _option("The learning rate.")] = None,
    epochs: Annotated[int | None, _option("Passes over the data.")] = None,
    batch: Annotated[int | None, _option("mlp, perceptron, linear: rows for each change of the weights.")] = None,
    kernel: Annotated[str | None, _option("rbf: gaussian, inverse-multiquadric, thin-plate-spline or cauchy.")] = None,
    centres: Annotated[str | None, _option("rbf: ols, largest-error, random, grid, cluster or all.")] = None,
    neurons: Annotated[int | None, _option("rbf, cluster: how many neurons.")] = None,
    spread: Annotated[str | None, _option("rbf: where a Gaussian falls to one half, or rule.", "DISTANCE")] = None,
    ridge: Annotated[float | None, _option("rbf: the penalty on the squared output weights.")] = None,
    goal: Annotated[float | None, _option("rbf: the sum of squared errors at which growth stops.")] = None,
    training: Annotated[str | None, _option("rbf: solve, lms or gradient.")] = None,
    degree: Annotated[int | None, _option("rbf: -1 for no bias, 0 for a bias, 1 for a linear term too.")] = None,
    tolerance: Annotated[float | None, _option("rbf: the RMS error, as a share of the range, that will do.")] = None,
    standardise: Annotated[bool | None, _option("rbf, cluster, kohonen: bring the inputs to a like size.")] = None,
    shape: Annotated[
        str | None, _option("kohonen: the map, such as 8x8. fuzzy, lut: the input image.", "SIZES")
    ] = None,
    radius: Annotated[float | None, _option("kohonen: the final neighbourhood, in neurons.")] = None,
    similarity: Annotated[float | None, _option("fuzzy: below this, a row founds a new prototype.")] = None,
    luts: Annotated[int | None, _option("lut: about how many LUTs the whole circuit takes.")] = None,
    lut_inputs: Annotated[int | None, _option("lut: the inputs of a LUT; 6 for xilinx, else 4.")] = None,
    weight_limit: Annotated[int | None, _option("genetic: the largest whole weight.")] = None,
    population: Annotated[int | None, _option("genetic: networks in each generation.")] = None,
    generations: Annotated[int | None, _option("genetic: at most this many.")] = None,
) -> None:
    """Train a network on a table of data, ready for build."""
    settings = {name: value for name, value in locals().items() if value is not None}
    for name in ("kind", "data", "output", "target", "plot"):
        settings.pop(name, None)
    settings = {name: _parse(name, value) for name, value in settings.items()}

    from neurohw.flow.fit import fit as train

    plot = plot or output.parent / f"{output.stem}.fit.png"
    print(train(kind.lower(), data, output, target=target, plot=plot, **settings))
    print(f"wrote       {output} and {plot}")

from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.options import DATA_HELP, Data, Decimal, Header, Scheduler, Seed, Target, WorkerCount


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


Time = Annotated[str | None, _option("20us", "How long to simulate an analog netlist.")]
Steps = Annotated[int | None, _option("N", "How many clock steps to simulate. By default, one for each row of data.")]


def sim(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A netlist .json, .blif, .pla or .onnx file.")],
    output: Annotated[Path, _option("WAVES", "A .csv, .npy, .vcd, .png, .svg or .pdf file.", "--out", "-o")],
    time: Time = None,
    steps: Steps = None,
    data: Data = None,
    header: Header = None,
    decimal: Decimal = None,
    probe: Annotated[
        list[str] | None, _option("NET", "A net to record; may be repeated. By default, the ports and the analog nets.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Simulate an analog, mixed or clocked netlist, and write its waveforms."""
    from neurohw.flow.waves import record_waves

    probes = probe or ()
    print(
        record_waves(
            model, output, time=time, steps=steps, data=data, header=header, decimal=decimal, probes=probes, seed=seed
        )
    )


def spice(
    model: Annotated[Path, typer.Argument(metavar="NET.json", help="A netlist with analog cells.")],
    output: Annotated[Path, _option("DECK.cir", "The deck to write.", "--out", "-o")],
    time: Time = None,
    steps: Steps = None,
    data: Data = None,
    header: Header = None,
    decimal: Decimal = None,
    check: Annotated[bool, typer.Option("--check", help="Also run ngspice, and compare its waveforms.")] = False,
    seed: Seed = 0,
) -> None:
    """Write an analog netlist as a deck for ngspice."""
    from neurohw.flow.spice import export_spice

    print(
        export_spice(
            model, output, time=time, steps=steps, data=data, header=header, decimal=decimal, check=check, seed=seed
        )
    )


def adc(
    output: Annotated[Path, _option("DIR", "The folder to write.", "--out", "-o")],
    bits: Annotated[int | None, _option("N", "From 2 to 12.")] = None,
    topology: Annotated[
        str | None,
        _option(
            "NAME", "successive (the default), staged, triangular, symmetric, symmetric-reset, annealed or textbook."
        ),
    ] = None,
    parts: Annotated[str | None, _option("SET", "general (the default), precision, fast, micropower or ideal.")] = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Add spare bits, and a Verilog core that learns their weights.")
    ] = False,
    tolerance: Annotated[
        str | None, _option("0.1%", "Each resistor is uniform within plus or minus this. By default it suits the bits.")
    ] = None,
    trials: Annotated[int | None, _option("N", "Monte Carlo trials: 1000, or fewer if they are slow. 0: none.")] = None,
    series: Annotated[str | None, _option("E96", "Build the circuit from this series, E6 to E192.")] = None,
    vref: Annotated[str | None, _option("1V", "The reference, which is the full scale.")] = None,
    rate: Annotated[
        str | None, _option("100kHz", "Conversions a second. By default this, or what the parts allow.")
    ] = None,
    gain: Annotated[str | None, _option("A", "The op-amps' open-loop gain, in place of the set's.")] = None,
    gbw: Annotated[str | None, _option("10MHz", "Their gain-bandwidth product, likewise.")] = None,
    offset: Annotated[str | None, _option("1mV", "Each op-amp and comparator has its own offset within this.")] = None,
    noise: Annotated[bool, typer.Option("--noise", help="Add thermal and amplifier noise. It takes longer.")] = False,
    netlist: Annotated[Path | None, _option("EDITED.json", "Measure this netlist, in place of a new design.")] = None,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Design a neural A/D converter, and measure its codes, its linearity and its yield."""
    from neurohw.flow.adc import design_converter

    design = {"topology": topology, "vref": vref, "rate": rate, "gain": gain, "gbw": gbw, "offset": offset}
    study = {"parts": parts, "tolerance": tolerance, "series": series, "scheduler": scheduler}
    options: dict[str, Any] = {"trials": trials, "noise": noise, "calibrate": calibrate, **design, **study}
    print(design_converter(output, bits, netlist=netlist, seed=seed, workers=workers, **options))
    print(f"wrote      {output / 'report.html'}, with the schematic, the parts list, the netlist and the deck")


def crossbar(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="An .onnx file or a netlist .json.")],
    output: Annotated[Path, _option("DIR", "The folder to write.", "--out", "-o")],
    data: Annotated[Path, _option("DATA", f"{DATA_HELP} It sets the converters' ranges.", "--data")],
    test: Annotated[Path | None, _option("DATA", "Other samples, to judge the chips on.", "--test")] = None,
    target: Target = None,
    header: Header = None,
    decimal: Decimal = None,
    tile: Annotated[str | None, _option("128", "The rows and columns of a tile, or both, as 128x64.")] = None,
    conductance: Annotated[str | None, _option("10uS:100uS", "The range of a cell.")] = None,
    levels: Annotated[int | None, _option("64", "The conductances that a cell can be set to. 0: any.")] = None,
    programming_error: Annotated[str | None, _option("5%", "The deviation of a cell from what it is set to.")] = None,
    stuck: Annotated[str | None, _option("0.1%", "The share of cells that are stuck at an end of the range.")] = None,
    drift: Annotated[float | None, _option("0.005", "The exponent with which conductances fall in time.")] = None,
    age: Annotated[str | None, _option("86400s", "The time since programming.")] = None,
    read_noise: Annotated[str | None, _option("1%", "The deviation of a cell from one reading to the next.")] = None,
    wire: Annotated[str | None, _option("1ohm", "The resistance of the wire from one cell to the next.")] = None,
    dac_bits: Annotated[int | None, _option("8", "The bits of each row's DAC. 0: ideal.")] = None,
    adc_bits: Annotated[int | None, _option("8", "The bits of each neuron's ADC. 0: ideal.")] = None,
    read_voltage: Annotated[str | None, _option("0.2V", "The most that a row is driven with.")] = None,
    parts: Annotated[
        str | None, _option("SET", "The op-amps: precision (the default), general, fast, micropower.")
    ] = None,
    rate: Annotated[str | None, _option("100kHz", "Samples a second. By default, as many as settle.")] = None,
    fine_tune: Annotated[bool, typer.Option("--fine-tune", help="Retrain the weights to bear the errors.")] = False,
    chips: Annotated[int, _option("100", "How many chips to draw.")] = 100,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Map a trained network on to resistor arrays, and judge it over many chips."""
    # Each option is a keyword of the same name.
    options = {name: value for name, value in locals().items() if name not in ("model", "output")}

    from neurohw.flow.crossbar import design_crossbar

    print(design_crossbar(model, output, **options))
    print(f"wrote      {output / 'report.html'}, with the conductances, the netlist and the decks")

from pathlib import Path
from typing import Annotated, Any

import typer

from neurohw.cli.crossbar import crossbar as crossbar
from neurohw.cli.option import option
from neurohw.cli.options import Data, Decimal, Header, InputShape, Scheduler, Seed, WorkerCount

Time = Annotated[str | None, option("20us", "How long to simulate an analog netlist.")]
Steps = Annotated[int | None, option("N", "How many clock steps to simulate. By default, one for each row of data.")]


def sim(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A netlist .json, .blif, .pla, .onnx or .tflite file.")
    ],
    output: Annotated[Path, option("WAVES", "A .csv, .npy, .vcd, .png, .svg or .pdf file.", "--out", "-o")],
    time: Time = None,
    steps: Steps = None,
    data: Data = None,
    header: Header = None,
    decimal: Decimal = None,
    probe: Annotated[
        list[str] | None, option("NET", "A net to record; may be repeated. By default, the ports and the analog nets.")
    ] = None,
    input_shape: InputShape = None,
    seed: Seed = 0,
) -> None:
    """Simulate an analog, mixed or clocked netlist, and write its waveforms."""
    from neurohw.flow.digital.waves import record_waves

    probes = probe or ()
    print(
        record_waves(
            model,
            output,
            time=time,
            steps=steps,
            data=data,
            header=header,
            decimal=decimal,
            probes=probes,
            input_shape=input_shape,
            seed=seed,
        )
    )


def spice(
    model: Annotated[Path, typer.Argument(metavar="NET.json", help="A netlist with analog cells.")],
    output: Annotated[Path, option("DECK.cir", "The deck to write.", "--out", "-o")],
    time: Time = None,
    steps: Steps = None,
    data: Data = None,
    header: Header = None,
    decimal: Decimal = None,
    check: Annotated[bool, typer.Option("--check", help="Also run ngspice, and compare its waveforms.")] = False,
    seed: Seed = 0,
) -> None:
    """Write an analog netlist as a deck for ngspice."""
    from neurohw.flow.analog.spice import export_spice

    print(
        export_spice(
            model, output, time=time, steps=steps, data=data, header=header, decimal=decimal, check=check, seed=seed
        )
    )


def adc(
    output: Annotated[Path, option("DIR", "The folder to write.", "--out", "-o")],
    bits: Annotated[int | None, option("N", "From 2 to 12; for sigma-delta, from 4 to 16.")] = None,
    topology: Annotated[
        str | None,
        option(
            "NAME",
            "successive (the default), sigma-delta, staged, triangular, symmetric, symmetric-reset, annealed or "
            "textbook.",
        ),
    ] = None,
    order: Annotated[int | None, option("2", "The integrators of a sigma-delta converter: 1 or 2.")] = None,
    parts: Annotated[str | None, option("SET", "general (the default), precision, fast, micropower or ideal.")] = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Add spare bits, and a Verilog core that learns their weights.")
    ] = False,
    tolerance: Annotated[
        str | None, option("0.1%", "Each resistor is uniform within plus or minus this. By default, its loosest.")
    ] = None,
    trials: Annotated[int | None, option("N", "Monte Carlo trials: 1000, or fewer if they are slow. 0: none.")] = None,
    series: Annotated[str | None, option("E96", "Build the circuit from this series, E6 to E192.")] = None,
    vref: Annotated[str | None, option("1V", "The reference, which is the full scale.")] = None,
    rate: Annotated[
        str | None, option("100kHz", "Conversions a second. By default this, or what the parts allow.")
    ] = None,
    gain: Annotated[str | None, option("A", "The op-amps' open-loop gain, in place of the set's.")] = None,
    gbw: Annotated[str | None, option("10MHz", "Their gain-bandwidth product, likewise.")] = None,
    offset: Annotated[str | None, option("1mV", "Each op-amp and comparator has its own offset within this.")] = None,
    supply: Annotated[str | None, option("5V", "The one supply that it runs from.")] = None,
    source: Annotated[str | None, option("50ohm", "The most resistance of what drives its input.")] = None,
    temperature: Annotated[str | None, option("15:35", "The range in Celsius over which a part must pass.")] = None,
    tempco: Annotated[
        str | None, option("25ppm", "Each resistor drifts within this for each kelvin. By default it suits the grade.")
    ] = None,
    switch_ohms: Annotated[str | None, option("5ohm", "The switches' resistance, in place of the set's.")] = None,
    noise: Annotated[bool, typer.Option("--noise", help="Add thermal and amplifier noise. It takes longer.")] = False,
    netlist: Annotated[Path | None, option("EDITED.json", "Measure this netlist, in place of a new design.")] = None,
    seed: Seed = 0,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
) -> None:
    """Design a neural A/D converter, and measure its codes, its linearity and its yield."""
    from neurohw.flow.analog.adc import design_converter

    design = {"topology": topology, "vref": vref, "rate": rate, "gain": gain, "gbw": gbw, "offset": offset}
    study = {"parts": parts, "tolerance": tolerance, "series": series, "scheduler": scheduler}
    design |= {"supply": supply, "source": source, "switch_ohms": switch_ohms}
    study |= {"temperature": temperature, "tempco": tempco}
    options: dict[str, Any] = {"trials": trials, "noise": noise, "calibrate": calibrate, **design, **study}
    print(design_converter(output, bits, order=order, netlist=netlist, seed=seed, workers=workers, **options))
    print(f"wrote      {output / 'report.html'}, with the schematic, the parts list, the netlist and the deck")

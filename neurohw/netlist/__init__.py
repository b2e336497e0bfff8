"""Cells, the netlist that connects them, and the builder that writes one."""

from neurohw.netlist.analog import Amplifier, Drive, RcNode, Resistors, Sample
from neurohw.netlist.analog_builder import Circuit
from neurohw.netlist.analog_parts import ClockedGates, Comparator, FlipFlop, OpAmp, Register
from neurohw.netlist.analog_sources import Dc, Piecewise, Pulse, Sine, Source
from neurohw.netlist.builder import Builder, Net
from neurohw.netlist.cell import Cell
from neurohw.netlist.cells import (
    Activation,
    Constant,
    Delay,
    Distance,
    Embedding,
    Gate,
    Input,
    Mac,
    Quantise,
    Scale,
    Softmax,
)
from neurohw.netlist.glue import ArgMax, Choose, Extremum, Join, Product, Select, TruthTable
from neurohw.netlist.iterate import Iterate, Scan
from neurohw.netlist.netlist import Netlist, pick_class
from neurohw.netlist.number_format import BIPOLAR, BIT, Format, Rounding
from neurohw.netlist.tensors import Add, MatMul, Reduce, View
from neurohw.netlist.window import Window

__all__ = [
    "BIPOLAR", "BIT", "Activation", "Add", "Amplifier", "ArgMax", "Builder", "Cell", "Choose", "Circuit",
    "ClockedGates", "Comparator", "Constant", "Dc", "Delay", "Distance", "Drive", "Embedding", "Extremum", "FlipFlop",
    "Format", "Gate", "Input", "Iterate", "Join", "Mac", "MatMul", "Net", "Netlist", "OpAmp", "Piecewise", "Product",
    "Pulse", "Quantise", "RcNode", "Reduce", "Register", "Resistors", "Rounding", "Sample", "Scale", "Scan", "Select",
    "Sine", "Softmax", "Source", "TruthTable", "View", "Window", "pick_class",
]  # fmt: skip

"""An AXI4-Stream wrapper around an emitted core, with the port names that vendor tools recognise."""

from neurohw.hdl.core import Core
from neurohw.hdl.verilog import check_module_name

_CLOCKED = """\
  {name} core (
    .clk(aclk), .rst(~aresetn),
    .x(x[X_BITS-1:0]), .x_valid(x_valid), .x_ready(x_ready),
    .y(y), .y_valid(y_valid), .y_ready(y_ready)
  );"""
_COMBINATIONAL = """\
  {name} core (.x(x[X_BITS-1:0]), .y(y));
  assign y_valid = x_valid;
  assign x_ready = y_ready;"""
_WIRES = """\
// Module {name}_axis, written by neurohw: the core {name} with the port names of two AXI4-Streams, and no logic.
//
// A sample is {sample}, and a result {result}.
// m_axis_tlast marks the last beat of every result. s_axis_tlast may end any sample; if it comes within one, that
// part of a sample is dropped.

module {name}_axis (
  input  wire aclk,
  input  wire aresetn,
  input  wire [{top}:0] s_axis_tdata,
  input  wire s_axis_tvalid,
  output wire s_axis_tready,
  input  wire s_axis_tlast,
  output wire [{top}:0] m_axis_tdata,
  output wire m_axis_tvalid,
  input  wire m_axis_tready,
  output wire m_axis_tlast
);
  {name} core (
    .clk(aclk), .rst(~aresetn),
    .x(s_axis_tdata), .x_valid(s_axis_tvalid), .x_ready(s_axis_tready), .x_last(s_axis_tlast),
    .y(m_axis_tdata), .y_valid(m_axis_tvalid), .y_ready(m_axis_tready), .y_last(m_axis_tlast)
  );
endmodule
"""
_WRAPPER = """\
// Module {name}_axis, written by neurohw: the core {name} between two AXI4-Streams.
//
// A sample is the core's word x in ceil({x_bits} / WIDTH) beats, lowest bits first, and a result is its word y in
// ceil({y_bits} / WIDTH) beats, padded with zeros. m_axis_tlast marks the last beat of every result. s_axis_tlast
// may end any sample; if it comes within one, that part of a sample is dropped.

/* verilator lint_off WIDTH */
module {name}_axis #(
  parameter WIDTH = 32
) (
  input  wire             aclk,
  input  wire             aresetn,
  input  wire [WIDTH-1:0] s_axis_tdata,
  input  wire             s_axis_tvalid,
  output wire             s_axis_tready,
  input  wire             s_axis_tlast,
  output wire [WIDTH-1:0] m_axis_tdata,
  output reg              m_axis_tvalid,
  input  wire             m_axis_tready,
  output wire             m_axis_tlast
);
  localparam X_BITS = {x_bits}, X_BEATS = (X_BITS + WIDTH - 1) / WIDTH;
  localparam Y_BITS = {y_bits}, Y_BEATS = (Y_BITS + WIDTH - 1) / WIDTH;

  reg  [X_BEATS*WIDTH-1:0] x;
  reg  [Y_BEATS*WIDTH-1:0] result;
  reg  [$clog2(X_BEATS):0] beats_taken;
  reg  [$clog2(Y_BEATS):0] beats_given;
  reg                      x_valid;
  wire [Y_BITS-1:0]        y;
  wire                     x_ready, y_valid, y_ready;

{instance}

  wire takes = s_axis_tvalid && s_axis_tready;
  wire ends_sample = beats_taken == X_BEATS - 1;
  assign s_axis_tready = !x_valid || x_ready;
  assign m_axis_tdata = result[WIDTH-1:0];
  assign m_axis_tlast = beats_given == Y_BEATS - 1;
  assign y_ready = !m_axis_tvalid || (m_axis_tready && m_axis_tlast);

  always @(posedge aclk) begin
    if (s_axis_tready) x_valid <= takes && ends_sample;
    if (takes) begin
      x <= {{s_axis_tdata, x}} >> WIDTH;
      beats_taken <= ends_sample || s_axis_tlast ? 0 : beats_taken + 1;
    end
    if (y_ready) begin
      m_axis_tvalid <= y_valid;
      result <= y;
      beats_given <= 0;
    end else if (m_axis_tready) begin
      result <= result >> WIDTH;
      beats_given <= beats_given + 1;
    end
    if (!aresetn) begin
      x <= 0;
      result <= 0;
      x_valid <= 0;
      m_axis_tvalid <= 0;
      beats_taken <= 0;
      beats_given <= 0;
    end
  end
endmodule
/* verilator lint_on WIDTH */
"""


def emit_axi_wrapper(core: Core, name: str = "top") -> str:
    """The text of the module `name`_axis, which instantiates the emitted core `name`.

    A core on a bus needs only wires. For any other, the wrapper cuts the packed words into beats.
    """
    check_module_name(name)
    if (bus := core.bus) is not None:
        sample, result = bus.describe(bus.x, len(core.design.inputs)), bus.describe(bus.y, len(core.design.outputs))
        return _WIRES.format(name=name, top=bus.width - 1, sample=sample, result=result)
    ports = core.verilog_ports()
    instance = (_COMBINATIONAL if core.is_combinational else _CLOCKED).format(name=name)
    return _WRAPPER.format(name=name, x_bits=len(ports["x"]), y_bits=len(ports["y"]), instance=instance)

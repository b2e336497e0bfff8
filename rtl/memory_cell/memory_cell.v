// Module memory_cell, written by neurohw from "memory cell".
//
// clk                  the clock; everything happens on its rising edge
// rst                  synchronous, active high; drops samples in flight and restores the initial state
// x, x_valid, x_ready  the input: a sample is taken when x_valid and x_ready are both high
// y, y_valid, y_ready  the output: a result is held until y_valid and y_ready are both high
//
// Clock cycles from a sample to its result (latency): 1
// Clock cycles from a sample to the next (interval): 1
//
// A code stands for scale * code + offset. Signed codes are in two's complement.
//
// x[0:0]       "set"            unsigned scale 1.0, offset 0.0
// x[1:1]       "clear"          unsigned scale 1.0, offset 0.0
//
// y[0:0]       "held"           unsigned scale 1.0, offset 0.0
module memory_cell (
  input wire clk,
  input wire rst,
  input wire [1:0] x,
  input wire x_valid,
  output wire x_ready,
  output wire y,
  output wire y_valid,
  input wire y_ready
);
  // All stages move on together, unless a result waits.
  reg valid_stage1 = 1'b0;
  wire advance = ~valid_stage1 | y_ready;
  wire valid_stage0 = x_valid;
  assign x_ready = advance;
  assign y_valid = valid_stage1;
  always @(posedge clk) begin
    if (advance) valid_stage1 <= valid_stage0;
    if (rst) valid_stage1 <= 1'b0;
  end

  // Stage 0
  wire set_0 = x[0];
  wire clear_0 = x[1];

  wire held_0_stage1;
  memory_cell__gate u_gate (
    .clk(clk), .rst(rst), .advance(advance), .valid_stage0(valid_stage0), .set_0(set_0), .clear_0(clear_0),
    .held_0_stage1(held_0_stage1)
  );

  assign y = held_0_stage1;
endmodule

// One file holds all the modules.
/* verilator lint_off DECLFILENAME */

// Layer gate: weighted sums, then thresholds.
// Reads set, 1 x u1, with codes from 0 to 1.
// Reads clear, 1 x u1, with codes from 0 to 1.
// Gives held, 1 x u1, with codes from 0 to 1.
// Cycles of latency: 1, in stage 0.
module memory_cell__gate (
  input wire clk,
  input wire rst,
  input wire advance,
  input wire valid_stage0,
  input wire set_0,
  input wire clear_0,
  output reg held_0_stage1 = 1'b0
);
  // Stage 0
  reg held_0_state1 = 1'b0;
  wire gate_0_logic1 = held_0_state1 ? (~clear_0 | set_0) : (~clear_0 & set_0);
  always @(posedge clk) begin
    if (advance & valid_stage0) held_0_state1 <= gate_0_logic1;
    if (rst) held_0_state1 <= 1'b0;
  end
  wire held_0 = held_0_state1;
  wire gate_0 = gate_0_logic1;
  always @(posedge clk) begin
    if (advance) held_0_stage1 <= held_0;
  end

  // Nothing else reads these bits, and synthesis drops them.
  wire unused = &{1'b0, gate_0};
endmodule
/* verilator lint_on DECLFILENAME */

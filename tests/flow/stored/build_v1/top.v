// Module top, written by neurohw from "sum".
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
// x[1:0]       "x0"             unsigned scale 1.0, offset 0.0
// x[3:2]       "x1"             unsigned scale 1.0, offset 0.0
//
// y[3:0]       "y0"             unsigned scale 1.0, offset 0.0

/* verilator lint_off WIDTH */
/* verilator lint_off UNUSED */
module top(clk, rst, x, x_valid, x_ready, y, y_valid, y_ready);
  input rst;
  wire rst;
  input [3:0] x;
  wire [3:0] x;
  input x_valid;
  wire x_valid;
  input y_ready;
  wire y_ready;
  output x_ready;
  wire x_ready;
  output [3:0] y;
  wire [3:0] y;
  output y_valid;
  reg y_valid = 1'h0;
  input clk;
  wire clk;
  wire [2:0] _00_;
  wire _01_;
  wire _02_;
  wire [3:0] _03_;
  wire [7:0] _04_;
  wire [7:0] _05_;
  wire _06_;
  wire _07_;
  wire _08_;
  wire _09_;
  wire advance;
  wire [3:0] mac_0;
  wire mac_0_logic1;
  wire mac_0_logic2;
  wire mac_0_logic3;
  reg [2:0] mac_0_stage1 = 3'h0;
  wire valid_stage0;
  (* init = 1'h0 *)
  wire valid_stage1;
  wire [1:0] x_0;
  reg x_0_stage1 = 1'h0;
  wire [1:0] x_1;
  assign _01_ = advance ? x[0] : x_0_stage1;
  assign _02_ = advance ? valid_stage0 : y_valid;
  assign _03_ = 3'h6 >> x[2:1];
  assign _04_ = 7'h78 >> x[3:1];
  assign _05_ = 8'h80 >> x[3:1];
  assign _06_ = ~ y_valid;
  assign advance = _06_ | y_ready;
  assign valid_stage0 = x_valid & 1'h1;
  assign x_ready = advance & 1'h1;
  always @(posedge clk)
    mac_0_stage1 <= _00_;
  always @(posedge clk)
    x_0_stage1 <= _01_;
  always @(posedge clk)
    y_valid <= _07_;
  assign _00_ = advance ? { _05_[0], _04_[0], _03_[0] } : mac_0_stage1;
  assign _08_ = _09_ ? 1'h0 : _02_;
  assign mac_0_logic1 = _03_[0];
  assign mac_0_logic2 = _04_[0];
  assign mac_0_logic3 = _05_[0];
  assign valid_stage1 = y_valid;
  assign x_0 = x[1:0];
  assign x_1 = x[3:2];
  assign mac_0 = { _05_[0], _04_[0], _03_[0], x[0] };
  assign y = { mac_0_stage1, x_0_stage1 };
  assign _09_ = rst;
  assign _07_ = _08_;
endmodule
/* verilator lint_on WIDTH */
/* verilator lint_on UNUSED */

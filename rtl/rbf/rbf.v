// Module rbf, written by neurohw from "RBF network".
//
// clk                  the clock; everything happens on its rising edge
// rst                  synchronous, active high; drops samples in flight and restores the initial state
// x, x_valid, x_ready  the input: a sample is taken when x_valid and x_ready are both high
// y, y_valid, y_ready  the output: a result is held until y_valid and y_ready are both high
//
// Clock cycles from a sample to its result (latency): 2
// Clock cycles from a sample to the next (interval): 1
//
// A code stands for scale * code + offset. Signed codes are in two's complement.
//
// x[8:0]       "x0"             signed   scale 0.0078125, offset 0.0
//
// y[8:0]       "y0"             signed   scale 0.0078125, offset 0.0
module rbf (
  input wire clk,
  input wire rst,
  input wire [8:0] x,
  input wire x_valid,
  output wire x_ready,
  output wire [8:0] y,
  output wire y_valid,
  input wire y_ready
);
  // All stages move on together, unless a result waits.
  reg valid_stage2 = 1'b0;
  wire advance = ~valid_stage2 | y_ready;
  wire valid_stage0 = x_valid;
  assign x_ready = advance;
  assign y_valid = valid_stage2;
  reg valid_stage1 = 1'b0;
  always @(posedge clk) begin
    if (advance) begin
      valid_stage1 <= valid_stage0;
      valid_stage2 <= valid_stage1;
    end
    if (rst) begin
      valid_stage1 <= 1'b0;
      valid_stage2 <= 1'b0;
    end
  end

  // Stage 0
  wire [7:0] shifted_0 = {~x[8], x[7:1]};

  wire reaches_0;
  wire reaches_1;
  wire reaches_3;
  rbf__inputs u_inputs (
    .shifted_0(shifted_0), .reaches_0(reaches_0), .reaches_1(reaches_1), .reaches_3(reaches_3)
  );

  wire [3:0] tables_0;
  wire [1:0] tables_1;
  wire tables_2;
  wire tables_3;
  wire tables_4;
  wire tables_5;
  wire tables_6;
  wire tables_7;
  wire tables_8;
  wire [1:0] tables_9;
  wire tables_10;
  wire tables_11;
  rbf__tables u_tables (
    .shifted_0(shifted_0), .reaches_0(reaches_0), .reaches_1(reaches_1), .reaches_3(reaches_3), .tables_0(tables_0),
    .tables_1(tables_1), .tables_2(tables_2), .tables_3(tables_3), .tables_4(tables_4), .tables_5(tables_5),
    .tables_6(tables_6), .tables_7(tables_7), .tables_8(tables_8), .tables_9(tables_9), .tables_10(tables_10),
    .tables_11(tables_11)
  );

  wire [6:0] sums_0_stage2;
  rbf__sums u_sums (
    .clk(clk), .advance(advance), .tables_0(tables_0), .tables_1(tables_1), .tables_2(tables_2), .tables_3(tables_3),
    .tables_4(tables_4), .tables_5(tables_5), .tables_6(tables_6), .tables_7(tables_7), .tables_8(tables_8),
    .tables_9(tables_9), .tables_10(tables_10), .tables_11(tables_11), .sums_0_stage2(sums_0_stage2)
  );

  assign y = {sums_0_stage2, 2'd3};

  // Nothing else reads these bits, and synthesis drops them.
  wire unused = &{1'b0, x[0]};
endmodule

// One file holds all the modules.
/* verilator lint_off DECLFILENAME */

// Layer inputs: the inputs, then thresholds.
// Gives x, 1 x s9, with codes from -256 to 255.
// Gives reaches, 4 x u1, with codes from 0 to 1.
// Cycles of latency: 1, in stage 0.
module rbf__inputs (
  input wire [7:0] shifted_0,
  output wire reaches_0,
  output wire reaches_1,
  output wire reaches_3
);
  // Stage 0
  wire reaches_0_logic1 = ~shifted_0[7] & (~shifted_0[6] | (~shifted_0[5] & ~shifted_0[4]));
  wire reaches_1_logic1 = ~shifted_0[7] & (~shifted_0[6] | ~shifted_0[5] | ~shifted_0[4]);
  wire reaches_3_logic1 = shifted_0[7] & (shifted_0[6] | shifted_0[5]);
  assign reaches_0 = ~reaches_0_logic1;
  assign reaches_1 = ~reaches_1_logic1;
  wire reaches_2 = shifted_0[7];
  assign reaches_3 = reaches_3_logic1;

  // Nothing else reads these bits, and synthesis drops them.
  wire unused = &{1'b0, shifted_0[3:0], reaches_2};
endmodule

// Layer tables: truth tables.
// Reads reaches, 4 x u1, with codes from 0 to 1.
// Reads bits, 7 x s9, with codes from -254 to 255.
// Gives tables, 12 x u4, with codes from 0 to 9.
// Cycles of latency: 1, in stage 0.
module rbf__tables (
  input wire [7:0] shifted_0,
  input wire reaches_0,
  input wire reaches_1,
  input wire reaches_3,
  output wire [3:0] tables_0,
  output wire [1:0] tables_1,
  output wire tables_2,
  output wire tables_3,
  output wire tables_4,
  output wire tables_5,
  output wire tables_6,
  output wire tables_7,
  output wire tables_8,
  output wire [1:0] tables_9,
  output wire tables_10,
  output wire tables_11
);
  // Stage 0
  wire tables_0_logic1 = ~reaches_1 ? (~shifted_0[4] & (~shifted_0[6] | ~shifted_0[3])) : (shifted_0[6] | (shifted_0[4] & shifted_0[3]));
  wire tables_0_logic2 = ~reaches_1 ? (shifted_0[3] & (shifted_0[6] ^ ~shifted_0[4])) : (shifted_0[6] & (~shifted_0[4] | ~shifted_0[3]));
  wire tables_0_logic3 = shifted_0[6] ? (reaches_1 & shifted_0[4]) : (~reaches_1 ^ (~shifted_0[4] & ~shifted_0[3]));
  wire tables_0_logic4 = ~reaches_1 & ~shifted_0[6] & ~shifted_0[4] & ~shifted_0[3];
  wire tables_1_logic1 = shifted_0[6] ? (shifted_0[5] & (shifted_0[4] ^ ~shifted_0[3])) : (~shifted_0[5] & (~shifted_0[4] | shifted_0[3]));
  wire tables_1_logic2 = shifted_0[6] ? (~shifted_0[5] | (~shifted_0[4] & ~shifted_0[3])) : (shifted_0[5] | (shifted_0[4] & shifted_0[3]));
  wire tables_2_logic1 = ~reaches_0 ? (~shifted_0[2] & (~shifted_0[5] | ~shifted_0[3])) : (shifted_0[3] & (~shifted_0[5] | ~shifted_0[2]));
  wire tables_3_logic1 = shifted_0[6] ? (shifted_0[5] ? ~shifted_0[0] : ~shifted_0[3]) : (~shifted_0[5] & shifted_0[0]);
  wire tables_4_logic1 = shifted_0[6] ? (~shifted_0[1] | (~shifted_0[5] & ~shifted_0[4])) : (shifted_0[1] & (~shifted_0[5] | ~shifted_0[4]));
  localparam [15:0] TABLE_2 = 16'h2b94;
  wire tables_5_logic1 = TABLE_2[{shifted_0[6:4], shifted_0[2]}];
  localparam [15:0] TABLE = 16'he9b7;
  wire tables_6_logic1 = TABLE[{reaches_3, shifted_0[6], shifted_0[3:2]}];
  wire tables_7_logic1 = shifted_0[6] ? (shifted_0[5] ? ~shifted_0[3] : ~shifted_0[4]) : (shifted_0[4] & (shifted_0[5] | ~shifted_0[3]));
  wire tables_8_logic1 = shifted_0[5] ? (shifted_0[7] | (~shifted_0[4] & shifted_0[1])) : (~shifted_0[1] | (shifted_0[7] & ~shifted_0[4]));
  wire tables_9_logic1 = shifted_0[6] ? (shifted_0[7] & (~shifted_0[5] | ~shifted_0[2])) : (shifted_0[5] ^ (~shifted_0[7] & shifted_0[2]));
  wire tables_9_logic2 = shifted_0[6] ? (~shifted_0[5] | shifted_0[2]) : shifted_0[5] ? ~shifted_0[7] : ~shifted_0[2];
  wire tables_10_logic1 = shifted_0[2] ? (shifted_0[5] ^ shifted_0[4] ^ ~shifted_0[3]) : (shifted_0[4] & (~shifted_0[5] | shifted_0[3]));
  wire tables_11_logic1 = reaches_3 ? (~shifted_0[5] | shifted_0[3]) : (shifted_0[3] ^ (~shifted_0[5] | shifted_0[4]));
  assign tables_0 = {tables_0_logic4, tables_0_logic3, tables_0_logic2, tables_0_logic1};
  assign tables_1 = {~tables_1_logic2, tables_1_logic1};
  assign tables_2 = tables_2_logic1;
  assign tables_3 = ~tables_3_logic1;
  assign tables_4 = ~tables_4_logic1;
  assign tables_5 = tables_5_logic1;
  assign tables_6 = tables_6_logic1;
  assign tables_7 = tables_7_logic1;
  assign tables_8 = tables_8_logic1;
  assign tables_9 = {tables_9_logic2, tables_9_logic1};
  assign tables_10 = tables_10_logic1;
  assign tables_11 = tables_11_logic1;
endmodule

// Layer sums: weighted sums.
// Reads tables, 12 x u4, with codes from 0 to 9.
// Gives sums, 1 x s9, with codes from -113 to 227.
// Cycles of latency: 2, in stages 0 to 1.
module rbf__sums (
  input wire clk,
  input wire advance,
  input wire [3:0] tables_0,
  input wire [1:0] tables_1,
  input wire tables_2,
  input wire tables_3,
  input wire tables_4,
  input wire tables_5,
  input wire tables_6,
  input wire tables_7,
  input wire tables_8,
  input wire [1:0] tables_9,
  input wire tables_10,
  input wire tables_11,
  output reg [6:0] sums_0_stage2 = 7'd0
);
  // Stage 0
  wire sums_0_logic1 = tables_5 ^ ~tables_4 ^ ~tables_3;
  wire sums_0_logic2 = tables_5 ? (tables_4 | tables_3) : (tables_4 & tables_3);
  wire [3:0] sums_0_sum1 = {1'b0, tables_9[1], ~tables_0[0], tables_9[0]} + {1'b0, tables_0[0], tables_2, 1'b1};
  wire [6:0] sums_0_sum2 = {3'd0, tables_0[1], tables_6, tables_7, ~tables_3} + {1'b0, tables_1[0], tables_0[2], sums_0_logic2, sums_0_logic1, tables_8, 1'b1};
  reg tables_0_stage1 = 1'b0;
  reg tables_1_stage1 = 1'b0;
  reg tables_10_stage1 = 1'b0;
  reg tables_11_stage1 = 1'b0;
  reg [8:0] sums_0_partial_stage1 = 9'd0;
  always @(posedge clk) begin
    if (advance) begin
      tables_0_stage1 <= tables_0[3];
      tables_1_stage1 <= ~tables_1[1];
      tables_10_stage1 <= tables_10;
      tables_11_stage1 <= tables_11;
      sums_0_partial_stage1 <= {sums_0_sum2[6:1], sums_0_sum1[3:1]};
    end
  end

  // Stage 1
  wire [7:0] sums_0_sum3 = ({1'b0, tables_1_stage1, tables_0_stage1, sums_0_partial_stage1[2:0], tables_11_stage1, tables_10_stage1}
      + {~tables_1_stage1, sums_0_partial_stage1[8:3], 1'b1}) ^ 8'd128;
  wire [8:0] sums_0 = {~sums_0_sum3[7], sums_0_sum3[6:1], 2'd0};
  always @(posedge clk) begin
    if (advance) sums_0_stage2 <= {~sums_0[8], sums_0[7:2]};
  end

  // Nothing else reads these bits, and synthesis drops them.
  wire unused = &{1'b0, sums_0_sum1[0], sums_0_sum2[0], sums_0_sum3[0], sums_0[1:0]};
endmodule
/* verilator lint_on DECLFILENAME */

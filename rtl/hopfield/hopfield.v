// Module hopfield, written by neurohw from "hopfield".
//
// clk                  the clock; everything happens on its rising edge
// rst                  synchronous, active high; drops samples in flight and restores the initial state
// x, x_valid, x_ready  the input: a sample is taken when x_valid and x_ready are both high
// y, y_valid, y_ready  the output: a result is held until y_valid and y_ready are both high
//
// Clock cycles from a sample to its result (latency): at most 242
// Clock cycles from a sample to the next (interval): at most 242
//
// A code stands for scale * code + offset. Signed codes are in two's complement.
//
// x[0:0]       "x0"             unsigned scale 2.0, offset -1.0
// x[1:1]       "x1"             unsigned scale 2.0, offset -1.0
// x[2:2]       "x2"             unsigned scale 2.0, offset -1.0
// x[3:3]       "x3"             unsigned scale 2.0, offset -1.0
// x[4:4]       "x4"             unsigned scale 2.0, offset -1.0
// x[5:5]       "x5"             unsigned scale 2.0, offset -1.0
// x[6:6]       "x6"             unsigned scale 2.0, offset -1.0
// x[7:7]       "x7"             unsigned scale 2.0, offset -1.0
//
// y[0:0]       "y0"             unsigned scale 2.0, offset -1.0
// y[1:1]       "y1"             unsigned scale 2.0, offset -1.0
// y[2:2]       "y2"             unsigned scale 2.0, offset -1.0
// y[3:3]       "y3"             unsigned scale 2.0, offset -1.0
// y[4:4]       "y4"             unsigned scale 2.0, offset -1.0
// y[5:5]       "y5"             unsigned scale 2.0, offset -1.0
// y[6:6]       "y6"             unsigned scale 2.0, offset -1.0
// y[7:7]       "y7"             unsigned scale 2.0, offset -1.0
// y[8:8]       "settled"        unsigned scale 1.0, offset 0.0
module hopfield (
  input wire clk,
  input wire rst,
  input wire [7:0] x,
  input wire x_valid,
  output wire x_ready,
  output wire [8:0] y,
  output wire y_valid,
  input wire y_ready
);
  // All stages move on together, unless a result waits.
  reg valid_stage2 = 1'b0;
  wire settle_is_running;
  wire advance = (~valid_stage2 | y_ready) & ~settle_is_running;
  reg valid_stage1 = 1'b0;
  wire valid_stage0 = x_valid & ~valid_stage1;
  assign x_ready = advance & ~valid_stage1;
  assign y_valid = valid_stage2;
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
  wire x_0 = x[0];
  wire x_1 = x[1];
  wire x_2 = x[2];
  wire x_3 = x[3];
  wire x_4 = x[4];
  wire x_5 = x[5];
  wire x_6 = x[6];
  wire x_7 = x[7];

  wire settle_0_stage2;
  wire settle_1_stage2;
  wire settle_2_stage2;
  wire settle_3_stage2;
  wire settle_4_stage2;
  wire settle_5_stage2;
  wire settle_6_stage2;
  wire settle_7_stage2;
  wire settle_16_stage2;
  hopfield__settle u_settle (
    .clk(clk), .rst(rst), .advance(advance), .valid_stage1(valid_stage1), .x_0(x_0), .x_1(x_1), .x_2(x_2), .x_3(x_3),
    .x_4(x_4), .x_5(x_5), .x_6(x_6), .x_7(x_7), .settle_is_running(settle_is_running),
    .settle_0_stage2(settle_0_stage2), .settle_1_stage2(settle_1_stage2), .settle_2_stage2(settle_2_stage2),
    .settle_3_stage2(settle_3_stage2), .settle_4_stage2(settle_4_stage2), .settle_5_stage2(settle_5_stage2),
    .settle_6_stage2(settle_6_stage2), .settle_7_stage2(settle_7_stage2), .settle_16_stage2(settle_16_stage2)
  );

  assign y = {settle_16_stage2, settle_7_stage2, settle_6_stage2, settle_5_stage2, settle_4_stage2, settle_3_stage2, settle_2_stage2, settle_1_stage2, settle_0_stage2};
endmodule

// One file holds all the modules.
/* verilator lint_off DECLFILENAME */

// Layer settle: weighted sums, then an iteration.
// Reads x, 8 x u1, with codes from 0 to 1 in steps of 2.
// Gives settle, 17 x u1, with codes from 0 to 1 in steps of 1 to 2.
// Cycles of latency: 241, in stage 1.
module hopfield__settle (
  input wire clk,
  input wire rst,
  input wire advance,
  input wire valid_stage1,
  input wire x_0,
  input wire x_1,
  input wire x_2,
  input wire x_3,
  input wire x_4,
  input wire x_5,
  input wire x_6,
  input wire x_7,
  output wire settle_is_running,
  output reg settle_0_stage2 = 1'b0,
  output reg settle_1_stage2 = 1'b0,
  output reg settle_2_stage2 = 1'b0,
  output reg settle_3_stage2 = 1'b0,
  output reg settle_4_stage2 = 1'b0,
  output reg settle_5_stage2 = 1'b0,
  output reg settle_6_stage2 = 1'b0,
  output reg settle_7_stage2 = 1'b0,
  output reg settle_16_stage2 = 1'b0
);
  reg x_0_stage1 = 1'b0;
  reg x_1_stage1 = 1'b0;
  reg x_2_stage1 = 1'b0;
  reg x_3_stage1 = 1'b0;
  reg x_4_stage1 = 1'b0;
  reg x_5_stage1 = 1'b0;
  reg x_6_stage1 = 1'b0;
  reg x_7_stage1 = 1'b0;
  reg busy = 1'b0;
  always @(posedge clk) begin
    if (advance) begin
      // Stage 0
      x_0_stage1 <= x_0;
      x_1_stage1 <= x_1;
      x_2_stage1 <= x_2;
      x_3_stage1 <= x_3;
      x_4_stage1 <= x_4;
      x_5_stage1 <= x_5;
      x_6_stage1 <= x_6;
      x_7_stage1 <= x_7;
    end
    busy <= valid_stage1 & ~advance;
    if (rst) busy <= 1'b0;
  end
  wire [16:0] settle_result1;
  wire [15:0] round_state = busy ? settle_result1[15:0]
      : {8'd255, x_7_stage1, x_6_stage1, x_5_stage1, x_4_stage1, x_3_stage1, x_2_stage1, x_1_stage1, x_0_stage1};

  wire round_x_valid;
  wire round_y_ready;
  wire round_y_valid;
  wire [16:0] round_y;
  hopfield__settle__settle_round u_settle_round (
    .clk(clk), .rst(rst), .round_x_valid(round_x_valid), .round_y_ready(round_y_ready), .round_state(round_state),
    .round_y_valid(round_y_valid), .round_y(round_y)
  );

  reg [6:0] passes = 7'd0;
  wire is_last_round = settle_result1[16] | (passes == 7'd79);
  wire goes_round = round_y_valid & ~is_last_round;

  // Stage 1
  assign settle_result1 = round_y;
  assign round_x_valid = (valid_stage1 & ~busy) | goes_round;
  assign round_y_ready = goes_round | advance;
  assign settle_is_running = valid_stage1 & ~(round_y_valid & is_last_round);
  wire settle_0 = settle_result1[0];
  wire settle_1 = settle_result1[1];
  wire settle_2 = settle_result1[2];
  wire settle_3 = settle_result1[3];
  wire settle_4 = settle_result1[4];
  wire settle_5 = settle_result1[5];
  wire settle_6 = settle_result1[6];
  wire settle_7 = settle_result1[7];
  wire settle_16 = settle_result1[16];
  always @(posedge clk) begin
    passes <= busy ? (passes + {6'd0, goes_round}) : 7'd0;
    if (advance) begin
      settle_0_stage2 <= settle_0;
      settle_1_stage2 <= settle_1;
      settle_2_stage2 <= settle_2;
      settle_3_stage2 <= settle_3;
      settle_4_stage2 <= settle_4;
      settle_5_stage2 <= settle_5;
      settle_6_stage2 <= settle_6;
      settle_7_stage2 <= settle_7;
      settle_16_stage2 <= settle_16;
    end
    if (rst) passes <= 7'd0;
  end
endmodule

// One round of settle, of at most 80.
// Latency: 3 cycles.
module hopfield__settle__settle_round (
  input wire clk,
  input wire rst,
  input wire round_x_valid,
  input wire round_y_ready,
  input wire [15:0] round_state,
  output wire round_y_valid,
  output wire [16:0] round_y
);
  // All stages move on together, unless a result waits.
  reg valid_stage3 = 1'b0;
  wire advance = ~valid_stage3 | round_y_ready;
  wire valid_stage0 = round_x_valid;
  wire round_x_ready = advance;
  assign round_y_valid = valid_stage3;
  reg valid_stage1 = 1'b0;
  reg valid_stage2 = 1'b0;
  always @(posedge clk) begin
    if (advance) begin
      valid_stage1 <= valid_stage0;
      valid_stage2 <= valid_stage1;
      valid_stage3 <= valid_stage2;
    end
    if (rst) begin
      valid_stage1 <= 1'b0;
      valid_stage2 <= 1'b0;
      valid_stage3 <= 1'b0;
    end
  end

  // Stage 0
  wire neurons_0_logic1 = round_state[7] ? (round_state[5] | ~round_state[2]) : (round_state[5] & ~round_state[2]);
  wire neurons_1_logic1 = round_state[6] ? (round_state[4] | ~round_state[3]) : (round_state[4] & ~round_state[3]);
  wire neurons_2_logic1 = round_state[7] ? (round_state[5] | ~round_state[0]) : (round_state[5] & ~round_state[0]);
  wire neurons_3_logic1 = round_state[6] ? (round_state[4] | ~round_state[1]) : (round_state[4] & ~round_state[1]);
  wire neurons_4_logic1 = round_state[6] ? (round_state[3] & round_state[1]) : (round_state[3] | round_state[1]);
  wire neurons_5_logic1 = round_state[7] ? (round_state[2] & round_state[0]) : (round_state[2] | round_state[0]);
  wire neurons_6_logic1 = round_state[4] ? (round_state[3] & round_state[1]) : (round_state[3] | round_state[1]);
  wire neurons_7_logic1 = round_state[5] ? (round_state[2] & round_state[0]) : (round_state[2] | round_state[0]);
  wire changes_0_logic1 = round_state[0] | (round_state[7] ? (round_state[5] | ~round_state[2]) : (round_state[5] & ~round_state[2]));
  wire changes_1_logic1 = round_state[1] | (round_state[6] ? (round_state[4] | ~round_state[3]) : (round_state[4] & ~round_state[3]));
  wire changes_2_logic1 = round_state[2] | (round_state[7] ? (round_state[5] | ~round_state[0]) : (round_state[5] & ~round_state[0]));
  wire changes_3_logic1 = round_state[3] | (round_state[6] ? (round_state[4] | ~round_state[1]) : (round_state[4] & ~round_state[1]));
  wire changes_4_logic1 = round_state[4] | (round_state[6] ? (round_state[3] & round_state[1]) : (round_state[3] | round_state[1]));
  wire changes_5_logic1 = round_state[5] | (round_state[7] ? (round_state[2] & round_state[0]) : (round_state[2] | round_state[0]));
  wire changes_6_logic1 = round_state[6] | (round_state[4] ? (round_state[3] & round_state[1]) : (round_state[3] | round_state[1]));
  wire changes_7_logic1 = round_state[7] | (round_state[5] ? (round_state[2] & round_state[0]) : (round_state[2] | round_state[0]));
  wire changes_8_logic1 = round_state[0] & (round_state[7] ? (round_state[5] | ~round_state[2]) : (round_state[5] & ~round_state[2]));
  wire changes_9_logic1 = round_state[1] & (round_state[6] ? (round_state[4] | ~round_state[3]) : (round_state[4] & ~round_state[3]));
  wire changes_10_logic1 = round_state[2] & (round_state[7] ? (round_state[5] | ~round_state[0]) : (round_state[5] & ~round_state[0]));
  wire changes_11_logic1 = round_state[3] & (round_state[6] ? (round_state[4] | ~round_state[1]) : (round_state[4] & ~round_state[1]));
  wire changes_12_logic1 = round_state[4] & (round_state[6] ? (round_state[3] & round_state[1]) : (round_state[3] | round_state[1]));
  wire changes_13_logic1 = round_state[5] & (round_state[7] ? (round_state[2] & round_state[0]) : (round_state[2] | round_state[0]));
  wire changes_14_logic1 = round_state[6] & (round_state[4] ? (round_state[3] & round_state[1]) : (round_state[3] | round_state[1]));
  wire changes_15_logic1 = round_state[7] & (round_state[5] ? (round_state[2] & round_state[0]) : (round_state[2] | round_state[0]));
  wire [1:0] stop_0_logic1 = {changes_7_logic1, changes_3_logic1} & {changes_6_logic1, changes_2_logic1} & {changes_5_logic1, changes_1_logic1}
      & {changes_4_logic1, changes_0_logic1};
  wire [1:0] stop_0_logic2 = {changes_15_logic1, changes_11_logic1} | {changes_14_logic1, changes_10_logic1} | {changes_13_logic1, changes_9_logic1}
      | {changes_12_logic1, changes_8_logic1};
  wire stop_0_logic3 = ~stop_0_logic2[1] & ~stop_0_logic2[0] & stop_0_logic1[1] & stop_0_logic1[0];
  wire turn_0_logic1 = changes_8_logic1 ^ changes_0_logic1;
  wire turn_0_logic2 = changes_8_logic1 & ~changes_0_logic1;
  wire [1:0] turn_0_logic3 = {changes_10_logic1, changes_9_logic1} ^ {changes_2_logic1, changes_1_logic1};
  wire turn_0_logic4 = changes_10_logic1 & ~changes_2_logic1;
  wire [1:0] turn_0_logic5 = {changes_12_logic1, changes_11_logic1} ^ {changes_4_logic1, changes_3_logic1};
  wire turn_0_logic6 = changes_12_logic1 & ~changes_4_logic1;
  wire [1:0] turn_0_logic7 = {changes_14_logic1, changes_13_logic1} ^ {changes_6_logic1, changes_5_logic1};
  wire turn_0_logic8 = changes_14_logic1 & ~changes_6_logic1;
  wire turn_0_logic9 = changes_15_logic1 ^ changes_7_logic1;
  wire turn_0_logic10 = turn_0_logic3[0] ? (turn_0_logic1 & round_state[9] & ~round_state[8]) : (turn_0_logic1 | (round_state[9] & ~round_state[8]));
  wire turn_0_logic11 = turn_0_logic10 & (~changes_8_logic1 | changes_0_logic1);
  wire turn_0_logic12 = ~turn_0_logic10 & changes_8_logic1 & ~changes_0_logic1;
  wire turn_0_logic13 = changes_9_logic1 ? (changes_1_logic1 ? turn_0_logic11 : ~turn_0_logic12) : turn_0_logic11;
  wire turn_0_logic14 = turn_0_logic5[0] ? (turn_0_logic3[1] & round_state[11] & ~round_state[10]) : (turn_0_logic3[1] | (round_state[11] & ~round_state[10]));
  wire turn_0_logic15 = turn_0_logic14 & (~changes_10_logic1 | changes_2_logic1);
  wire turn_0_logic16 = ~turn_0_logic14 & changes_10_logic1 & ~changes_2_logic1;
  wire turn_0_logic17 = changes_11_logic1 ? (changes_3_logic1 ? turn_0_logic15 : ~turn_0_logic16) : turn_0_logic15;
  wire turn_0_logic18 = turn_0_logic7[0] ? (turn_0_logic5[1] & round_state[13] & ~round_state[12]) : (turn_0_logic5[1] | (round_state[13] & ~round_state[12]));
  wire turn_0_logic19 = turn_0_logic18 & (~changes_12_logic1 | changes_4_logic1);
  wire turn_0_logic20 = ~turn_0_logic18 & changes_12_logic1 & ~changes_4_logic1;
  wire turn_0_logic21 = changes_13_logic1 ? (changes_5_logic1 ? turn_0_logic19 : ~turn_0_logic20) : turn_0_logic19;
  wire turn_0_logic22 = turn_0_logic9 ? (turn_0_logic7[1] & round_state[15] & ~round_state[14]) : (turn_0_logic7[1] | (round_state[15] & ~round_state[14]));
  wire turn_0_logic23 = turn_0_logic22 & (~changes_14_logic1 | changes_6_logic1);
  wire turn_0_logic24 = ~turn_0_logic22 & changes_14_logic1 & ~changes_6_logic1;
  wire turn_0_logic25 = changes_15_logic1 ? (changes_7_logic1 ? turn_0_logic23 : ~turn_0_logic24) : turn_0_logic23;
  reg [15:0] state_stage1 = 16'd0;
  reg neurons_0_partial_stage1 = 1'b0;
  reg neurons_1_partial_stage1 = 1'b0;
  reg neurons_2_partial_stage1 = 1'b0;
  reg neurons_3_partial_stage1 = 1'b0;
  reg neurons_4_partial_stage1 = 1'b0;
  reg neurons_5_partial_stage1 = 1'b0;
  reg neurons_6_partial_stage1 = 1'b0;
  reg neurons_7_partial_stage1 = 1'b0;
  reg changes_1_partial_stage1 = 1'b0;
  reg changes_3_partial_stage1 = 1'b0;
  reg changes_5_partial_stage1 = 1'b0;
  reg changes_7_partial_stage1 = 1'b0;
  reg changes_9_partial_stage1 = 1'b0;
  reg changes_11_partial_stage1 = 1'b0;
  reg changes_13_partial_stage1 = 1'b0;
  reg changes_15_partial_stage1 = 1'b0;
  reg stop_0_partial_stage1 = 1'b0;
  reg [11:0] turn_0_partial_stage1 = 12'd0;
  always @(posedge clk) begin
    if (advance) begin
      state_stage1 <= round_state;
      neurons_0_partial_stage1 <= neurons_0_logic1;
      neurons_1_partial_stage1 <= neurons_1_logic1;
      neurons_2_partial_stage1 <= neurons_2_logic1;
      neurons_3_partial_stage1 <= neurons_3_logic1;
      neurons_4_partial_stage1 <= neurons_4_logic1;
      neurons_5_partial_stage1 <= neurons_5_logic1;
      neurons_6_partial_stage1 <= neurons_6_logic1;
      neurons_7_partial_stage1 <= neurons_7_logic1;
      changes_1_partial_stage1 <= changes_1_logic1;
      changes_3_partial_stage1 <= changes_3_logic1;
      changes_5_partial_stage1 <= changes_5_logic1;
      changes_7_partial_stage1 <= changes_7_logic1;
      changes_9_partial_stage1 <= changes_9_logic1;
      changes_11_partial_stage1 <= changes_11_logic1;
      changes_13_partial_stage1 <= changes_13_logic1;
      changes_15_partial_stage1 <= changes_15_logic1;
      stop_0_partial_stage1 <= stop_0_logic3;
      turn_0_partial_stage1 <= {turn_0_logic25, turn_0_logic21, turn_0_logic17, turn_0_logic13, turn_0_logic8, turn_0_logic7[1], turn_0_logic6, turn_0_logic5[1], turn_0_logic4, turn_0_logic3[1], turn_0_logic2, turn_0_logic1};
    end
  end

  // Stage 1
  wire turn_0_logic26 = turn_0_partial_stage1[8] ? state_stage1[9] : state_stage1[8];
  wire turn_0_logic27 = turn_0_partial_stage1[8] ? (changes_9_partial_stage1 ^ changes_1_partial_stage1) : turn_0_partial_stage1[0];
  wire turn_0_logic28 = turn_0_partial_stage1[8] ? (changes_9_partial_stage1 & ~changes_1_partial_stage1) : turn_0_partial_stage1[1];
  wire turn_0_logic29 = turn_0_partial_stage1[9] ? state_stage1[11] : state_stage1[10];
  wire turn_0_logic30 = turn_0_partial_stage1[9] ? (changes_11_partial_stage1 ^ changes_3_partial_stage1) : turn_0_partial_stage1[2];
  wire turn_0_logic31 = turn_0_partial_stage1[9] ? (changes_11_partial_stage1 & ~changes_3_partial_stage1) : turn_0_partial_stage1[3];
  wire turn_0_logic32 = turn_0_partial_stage1[10] ? state_stage1[13] : state_stage1[12];
  wire turn_0_logic33 = turn_0_partial_stage1[10] ? (changes_13_partial_stage1 ^ changes_5_partial_stage1) : turn_0_partial_stage1[4];
  wire turn_0_logic34 = turn_0_partial_stage1[10] ? (changes_13_partial_stage1 & ~changes_5_partial_stage1) : turn_0_partial_stage1[5];
  wire turn_0_logic35 = turn_0_partial_stage1[11] ? state_stage1[15] : state_stage1[14];
  wire turn_0_logic36 = turn_0_partial_stage1[11] ? (changes_15_partial_stage1 ^ changes_7_partial_stage1) : turn_0_partial_stage1[6];
  wire turn_0_logic37 = turn_0_partial_stage1[11] ? (changes_15_partial_stage1 & ~changes_7_partial_stage1) : turn_0_partial_stage1[7];
  wire turn_0_logic38 = turn_0_logic30 ? (turn_0_logic29 & turn_0_logic27 & ~turn_0_logic26) : (turn_0_logic27 | (turn_0_logic29 & ~turn_0_logic26));
  wire turn_0_logic39 = turn_0_logic38 ? (turn_0_logic31 | ~turn_0_logic28) : (turn_0_logic31 & ~turn_0_logic28);
  wire [2:0] turn_0_logic40 = turn_0_logic39 ? {turn_0_logic30, turn_0_logic29, turn_0_partial_stage1[9]}
      : {turn_0_logic27, turn_0_logic26, turn_0_partial_stage1[8]};
  wire turn_0_logic41 = turn_0_logic36 ? (turn_0_logic35 & turn_0_logic33 & ~turn_0_logic32) : (turn_0_logic33 | (turn_0_logic35 & ~turn_0_logic32));
  wire turn_0_logic42 = turn_0_logic41 ? (turn_0_logic37 | ~turn_0_logic34) : (turn_0_logic37 & ~turn_0_logic34);
  wire [2:0] turn_0_logic43 = turn_0_logic42 ? {turn_0_logic36, turn_0_logic35, turn_0_partial_stage1[11]}
      : {turn_0_logic33, turn_0_logic32, turn_0_partial_stage1[10]};
  wire turn_0_logic44 = turn_0_logic43[2] ? (turn_0_logic43[1] & turn_0_logic40[2] & ~turn_0_logic40[1])
      : (turn_0_logic40[2] | (turn_0_logic43[1] & ~turn_0_logic40[1]));
  reg [7:0] state_stage2 = 8'd0;
  reg neurons_0_partial_stage2 = 1'b0;
  reg neurons_1_partial_stage2 = 1'b0;
  reg neurons_2_partial_stage2 = 1'b0;
  reg neurons_3_partial_stage2 = 1'b0;
  reg neurons_4_partial_stage2 = 1'b0;
  reg neurons_5_partial_stage2 = 1'b0;
  reg neurons_6_partial_stage2 = 1'b0;
  reg neurons_7_partial_stage2 = 1'b0;
  reg stop_0_partial_stage2 = 1'b0;
  reg [8:0] turn_0_partial_stage2 = 9'd0;
  always @(posedge clk) begin
    if (advance) begin
      state_stage2 <= state_stage1[7:0];
      neurons_0_partial_stage2 <= neurons_0_partial_stage1;
      neurons_1_partial_stage2 <= neurons_1_partial_stage1;
      neurons_2_partial_stage2 <= neurons_2_partial_stage1;
      neurons_3_partial_stage2 <= neurons_3_partial_stage1;
      neurons_4_partial_stage2 <= neurons_4_partial_stage1;
      neurons_5_partial_stage2 <= neurons_5_partial_stage1;
      neurons_6_partial_stage2 <= neurons_6_partial_stage1;
      neurons_7_partial_stage2 <= neurons_7_partial_stage1;
      stop_0_partial_stage2 <= stop_0_partial_stage1;
      turn_0_partial_stage2 <= {turn_0_logic44, turn_0_logic43[0], turn_0_logic42, turn_0_logic40[0], turn_0_logic39, turn_0_logic37, turn_0_logic34, turn_0_logic31, turn_0_logic28};
    end
  end

  // Stage 2
  wire turn_0_logic45 = turn_0_partial_stage2[8] & ~turn_0_partial_stage2[1] & ~turn_0_partial_stage2[0];
  wire turn_0_logic46 = ~turn_0_partial_stage2[8] & (turn_0_partial_stage2[1] | turn_0_partial_stage2[0]);
  wire turn_0_logic47 = turn_0_partial_stage2[3] ? turn_0_logic46 : turn_0_partial_stage2[2] ? turn_0_logic46 : ~turn_0_logic45;
  wire turn_0_logic48 = turn_0_logic47 ? turn_0_partial_stage2[5] : turn_0_partial_stage2[7];
  wire later_1_logic1 = ~turn_0_logic48 & turn_0_logic47 & ~turn_0_partial_stage2[4];
  wire later_2_logic1 = turn_0_logic47 & ~turn_0_partial_stage2[4];
  wire later_3_logic1 = turn_0_logic47 & (~turn_0_logic48 | ~turn_0_partial_stage2[4]);
  wire later_5_logic1 = turn_0_logic47 | (~turn_0_logic48 & ~turn_0_partial_stage2[6]);
  wire later_6_logic1 = turn_0_logic47 | ~turn_0_partial_stage2[6];
  wire later_7_logic1 = ~turn_0_logic48 | turn_0_logic47 | ~turn_0_partial_stage2[6];
  wire flip_condition_1_logic1 = turn_0_logic48 & turn_0_logic47 & ~turn_0_partial_stage2[4];
  wire flip_condition_2_logic1 = ~turn_0_logic48 & turn_0_logic47 & turn_0_partial_stage2[4];
  wire flip_condition_3_logic1 = turn_0_logic48 & turn_0_logic47 & turn_0_partial_stage2[4];
  wire flip_condition_4_logic1 = ~turn_0_logic48 & ~turn_0_logic47 & ~turn_0_partial_stage2[6];
  wire flip_condition_5_logic1 = turn_0_logic48 & ~turn_0_logic47 & ~turn_0_partial_stage2[6];
  wire flip_condition_6_logic1 = ~turn_0_logic48 & ~turn_0_logic47 & turn_0_partial_stage2[6];
  wire flip_0_logic1 = later_1_logic1 ? ~neurons_0_partial_stage2 : state_stage2[0];
  wire flip_1_logic1 = flip_condition_1_logic1 ? ~neurons_1_partial_stage2 : state_stage2[1];
  wire flip_2_logic1 = flip_condition_2_logic1 ? ~neurons_2_partial_stage2 : state_stage2[2];
  wire flip_3_logic1 = flip_condition_3_logic1 ? ~neurons_3_partial_stage2 : state_stage2[3];
  wire flip_4_logic1 = flip_condition_4_logic1 ? ~neurons_4_partial_stage2 : state_stage2[4];
  wire flip_5_logic1 = flip_condition_5_logic1 ? ~neurons_5_partial_stage2 : state_stage2[5];
  wire flip_6_logic1 = flip_condition_6_logic1 ? ~neurons_6_partial_stage2 : state_stage2[6];
  wire flip_7_logic1 = later_7_logic1 ? state_stage2[7] : ~neurons_7_partial_stage2;
  reg stop_0_partial_stage3 = 1'b0;
  reg turn_0_partial_stage3 = 1'b0;
  reg later_1_partial_stage3 = 1'b0;
  reg later_2_partial_stage3 = 1'b0;
  reg later_3_partial_stage3 = 1'b0;
  reg later_5_partial_stage3 = 1'b0;
  reg later_6_partial_stage3 = 1'b0;
  reg later_7_partial_stage3 = 1'b0;
  reg flip_0_partial_stage3 = 1'b0;
  reg flip_1_partial_stage3 = 1'b0;
  reg flip_2_partial_stage3 = 1'b0;
  reg flip_3_partial_stage3 = 1'b0;
  reg flip_4_partial_stage3 = 1'b0;
  reg flip_5_partial_stage3 = 1'b0;
  reg flip_6_partial_stage3 = 1'b0;
  reg flip_7_partial_stage3 = 1'b0;
  always @(posedge clk) begin
    if (advance) begin
      stop_0_partial_stage3 <= stop_0_partial_stage2;
      turn_0_partial_stage3 <= turn_0_logic47;
      later_1_partial_stage3 <= later_1_logic1;
      later_2_partial_stage3 <= later_2_logic1;
      later_3_partial_stage3 <= later_3_logic1;
      later_5_partial_stage3 <= later_5_logic1;
      later_6_partial_stage3 <= later_6_logic1;
      later_7_partial_stage3 <= later_7_logic1;
      flip_0_partial_stage3 <= flip_0_logic1;
      flip_1_partial_stage3 <= flip_1_logic1;
      flip_2_partial_stage3 <= flip_2_logic1;
      flip_3_partial_stage3 <= flip_3_logic1;
      flip_4_partial_stage3 <= flip_4_logic1;
      flip_5_partial_stage3 <= flip_5_logic1;
      flip_6_partial_stage3 <= flip_6_logic1;
      flip_7_partial_stage3 <= flip_7_logic1;
    end
  end
  assign round_y = {stop_0_partial_stage3, later_7_partial_stage3, later_6_partial_stage3, later_5_partial_stage3, turn_0_partial_stage3, later_3_partial_stage3, later_2_partial_stage3, later_1_partial_stage3, 1'b0, flip_7_partial_stage3,
      flip_6_partial_stage3, flip_5_partial_stage3, flip_4_partial_stage3, flip_3_partial_stage3, flip_2_partial_stage3, flip_1_partial_stage3, flip_0_partial_stage3};

  // Nothing else reads these bits, and synthesis drops them.
  wire unused = &{1'b0, round_x_ready};
endmodule
/* verilator lint_on DECLFILENAME */

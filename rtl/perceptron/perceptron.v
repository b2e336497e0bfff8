// Module perceptron, written by neurohw from "diamond classifier".
//
// Combinational: y follows x.
//
// A code stands for scale * code + offset. Signed codes are in two's complement.
//
// x[3:0]       "a"              signed   scale 1.0, offset 0.0
// x[7:4]       "b"              signed   scale 1.0, offset 0.0
//
// y[0:0]       "inside"         unsigned scale 1.0, offset 0.0
module perceptron (
  input wire [7:0] x,
  output wire y
);
  wire [3:0] x_0 = {~x[3], x[2:0]};
  wire [3:0] x_1 = {~x[7], x[6:4]};

  wire sides_0;
  wire sides_1;
  wire sides_2;
  wire sides_3;
  perceptron__sides u_sides (
    .x_0(x_0), .x_1(x_1), .sides_0(sides_0), .sides_1(sides_1), .sides_2(sides_2), .sides_3(sides_3)
  );

  wire inside_0;
  perceptron__inside u_inside (
    .sides_0(sides_0), .sides_1(sides_1), .sides_2(sides_2), .sides_3(sides_3), .inside_0(inside_0)
  );

  assign y = inside_0;
endmodule

// One file holds all the modules.
/* verilator lint_off DECLFILENAME */

// Layer sides: weighted sums, then thresholds.
// Reads x, 2 x s4, with codes from -8 to 7.
// Gives sides, 4 x u1, with codes from 0 to 1.
// Combinational.
module perceptron__sides (
  input wire [3:0] x_0,
  input wire [3:0] x_1,
  output wire sides_0,
  output wire sides_1,
  output wire sides_2,
  output wire sides_3
);
  wire [5:0] shared0_sum1 = {1'b0, x_0, 1'b0} + {1'b0, x_1, 1'b0};
  wire [5:0] shared1_sum1 = {1'b0, x_0, 1'b0} + {1'b0, ~x_1, 1'b0};
  wire sides_0_logic1 = shared0_sum1[4] & (shared0_sum1[3] | (shared0_sum1[2] & shared0_sum1[1]));
  wire sides_0_logic2 = sides_0_logic1 | shared0_sum1[5];
  wire sides_1_logic1 = shared1_sum1[5] | (shared1_sum1[4] & (shared1_sum1[3] | shared1_sum1[2]));
  wire sides_2_logic1 = shared1_sum1[4] | (shared1_sum1[3] & (shared1_sum1[2] | shared1_sum1[1]));
  wire sides_2_logic2 = sides_2_logic1 & shared1_sum1[5];
  wire sides_3_logic1 = shared0_sum1[5] & (shared0_sum1[4] | (shared0_sum1[3] & shared0_sum1[2]));
  wire [4:0] sides_sum_0 = shared0_sum1[5:1];
  wire [4:0] sides_sum_1 = shared1_sum1[5:1];
  assign sides_0 = sides_0_logic2;
  assign sides_1 = sides_1_logic1;
  assign sides_2 = ~sides_2_logic2;
  assign sides_3 = ~sides_3_logic1;

  // Nothing else reads these bits, and synthesis drops them.
  wire unused = &{1'b0, shared0_sum1[0], shared1_sum1[0], sides_sum_0, sides_sum_1};
endmodule

// Layer inside: weighted sums, then thresholds.
// Reads sides, 4 x u1, with codes from 0 to 1.
// Gives inside, 1 x u1, with codes from 0 to 1.
// Combinational.
module perceptron__inside (
  input wire sides_0,
  input wire sides_1,
  input wire sides_2,
  input wire sides_3,
  output wire inside_0
);
  wire inside_0_logic1 = sides_3 & sides_2 & sides_1 & sides_0;
  assign inside_0 = inside_0_logic1;
endmodule
/* verilator lint_on DECLFILENAME */

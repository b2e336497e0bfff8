// A symmetric filter of five taps, with ties rounded away from zero. It takes a sample in every cycle.
module fir(input clk, rst, input signed [15:0] x, output reg signed [15:0] y);
  reg signed [15:0] d1, d2, d3, d4;
  reg signed [32:0] sum;
  wire signed [16:0] outer = x + d4, inner = d1 + d3;
  wire signed [32:0] nudged = sum + (sum < 0 ? 16383 : 16384);
  wire signed [17:0] rounded = nudged >>> 15;
  always @(posedge clk) begin
    d1 <= x; d2 <= d1; d3 <= d2; d4 <= d3;
    sum <= inner * 9871 - outer * 2213 + d2 * 21011;
    y <= rounded > 32767 ? 32767 : rounded < -32768 ? -32768 : rounded;
    if (rst) begin d1 <= 0; d2 <= 0; d3 <= 0; d4 <= 0; end
  end
endmodule

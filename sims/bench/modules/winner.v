// The best of three linear scores, one score a cycle, between start and done. The lower class wins a tie.
module winner(input clk, rst, start, input signed [15:0] a, b, c, output reg [1:0] y, output reg done);
  reg signed [15:0] p, q, r;
  reg signed [30:0] best;
  reg [1:0] index;
  reg is_working;
  wire signed [30:0] score = index == 0 ? p * 7001 - q * 3119 + r * 977 + 40000
                           : index == 1 ? q * 6451 - r * 5003 - p * 1201
                           : r * 7919 - p * 4421 + q * 613 - 90000;
  always @(posedge clk) begin
    done <= is_working && index == 2;
    if (is_working) begin
      if (index == 0 || score > best) begin best <= score; y <= index; end
      index <= index + 1;
      if (index == 2) is_working <= 0;
    end else if (start) begin p <= a; q <= b; r <= c; index <= 0; is_working <= 1; end
    if (rst) begin is_working <= 0; done <= 0; end
  end
endmodule

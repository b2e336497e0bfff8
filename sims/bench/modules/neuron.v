// Three 16-bit inputs, rounded to even and saturated.
module neuron(input signed [15:0] a, b, c, output signed [11:0] y);
  wire signed [32:0] sum = a * 31457 - b * 20971 + c * 27011 + 1234;
  wire signed [13:0] whole = sum >>> 19;
  wire [18:0] rest = sum[18:0];
  wire is_tie = rest == 262144;
  wire rounds_up = rest > 262144 || is_tie && whole[0];
  wire signed [13:0] rounded = rounds_up ? whole + 1 : whole;
  wire is_high = rounded > 2047, is_low = rounded < -2048;
  assign y = is_high ? 2047 : is_low ? -2048 : rounded;
endmodule

// A sigmoid of four straight lines, from a 32-bit accumulator with 24 bits after the point.
module sigmoid(input signed [31:0] x, output [16:0] y);
  wire is_negative = x < 0;
  wire [31:0] size = is_negative ? -x : x;
  reg [24:0] level;
  always @* begin
    if (size >= 83886080) level = 16777216;
    else if (size >= 39845888) level = (size >> 5) + 14155776;
    else if (size >= 16777216) level = (size >> 3) + 10485760;
    else level = (size >> 2) + 8388608;
  end
  wire [16:0] rounded = (level + 128) >> 8;
  assign y = is_negative ? 65536 - rounded : rounded;
endmodule

// Four inputs to two ReLU outputs on AXI-Stream, one number a beat.
module dense(input clk, rst, input signed [15:0] x, input x_valid, output x_ready,
             output [7:0] y, output y_valid, y_last, input y_ready);
  reg signed [31:0] first, second;
  reg [1:0] column;
  reg row, is_sending;
  wire signed [15:0] w0 = column == 0 ? 11573 : column == 1 ? -19711 : column == 2 ? 26113 : 3331;
  wire signed [15:0] w1 = column == 0 ? -23041 : column == 1 ? 6659 : column == 2 ? 14851 : -9437;
  wire signed [31:0] chosen = row ? second : first;
  wire signed [10:0] rounded = (chosen + 1048576) >>> 21;
  assign y = rounded < 0 ? 0 : rounded > 255 ? 255 : rounded;
  assign x_ready = !is_sending, y_valid = is_sending, y_last = row;
  always @(posedge clk) begin
    if (x_valid && x_ready) begin
      first <= (column == 0 ? 500000 : first) + x * w0;
      second <= (column == 0 ? -700000 : second) + x * w1;
      column <= column + 1;
      if (column == 3) is_sending <= 1;
    end
    if (y_valid && y_ready) begin row <= !row; if (row) is_sending <= 0; end
    if (rst) begin column <= 0; row <= 0; is_sending <= 0; end
  end
endmodule

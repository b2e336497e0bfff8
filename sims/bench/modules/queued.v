// A pipelined gate and its sum behind a queue of 256 results, with credits for the samples in flight.
module queued(input clk, rst, input signed [15:0] a, b, input x_valid, output x_ready,
              output signed [23:0] y, output fires, y_valid, input y_ready);
  reg signed [23:0] p, q, sum;
  reg valid1, valid2;
  reg [24:0] queue [0:255];
  reg [8:0] head, tail, used;
  wire takes = x_valid && x_ready, gives = y_valid && y_ready;
  assign x_ready = used < 256;
  assign y_valid = head != tail;
  assign {fires, y} = queue[tail[7:0]];
  always @(posedge clk) begin
    p <= a * 101; q <= b * 77; sum <= p - q;
    valid1 <= takes; valid2 <= valid1;
    if (valid2) begin queue[head[7:0]] <= {sum >= 123456, sum}; head <= head + 1; end
    if (gives) tail <= tail + 1;
    used <= used + takes - gives;
    if (rst) begin head <= 0; tail <= 0; used <= 0; valid1 <= 0; valid2 <= 0; end
  end
endmodule

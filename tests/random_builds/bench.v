// Drives a core with gaps, stalls and resets, and prints every beat that moves. The includes are written for each core.
module bench;
  parameter X_BITS = 1, Y_BITS = 1, BEATS = 1, MOST_CYCLES = 1, DRAIN = 1;
  reg clk = 0, rst = 1, x_valid = 0, x_last = 0, y_ready = 0;
  reg was_taken = 0, was_stalled = 0;
  reg [X_BITS-1:0] x = 0;
  reg [Y_BITS-1:0] stalled_y;
  reg [X_BITS:0] beats [0:BEATS-1];
  wire [Y_BITS-1:0] y;
  wire x_ready, y_valid, y_last;
  reg w_restart = 1, w_valid = 0;
  reg [7:0] w = 0;
  integer seed = 1, sent, received, cycle, idle;

  `include "instance.vh"

  task tick; begin #1 clk = 1; #1 clk = 0; end endtask

  // One byte of a reloadable core's weights, and at times a gap.
  task load(input [7:0] value); begin
    w = value; w_valid = 1; tick;
    w = ~value; w_valid = 0;
    if ({$random(seed)} % 8 == 0) tick;
  end endtask

  // After a reset of one cycle, sends beats until `wanted` have come back; with none wanted, until all are sent.
  // `gaps` and `stalls` are percentages, and nothing is accepted in the first `hold` cycles.
  task phase(input integer first, count, wanted, gaps, stalls, hold); begin
    rst = 1; tick; rst = 0;
    x_valid = 0; was_taken = 0; was_stalled = 0; sent = 0; received = 0; idle = 0;
    $display("reset");
    for (cycle = 0; cycle < MOST_CYCLES && (wanted ? idle < DRAIN : sent < count); cycle = cycle + 1) begin
      if (was_taken || !x_valid) begin
        x_valid = sent < count && {$random(seed)} % 100 >= gaps;
        {x_last, x} = x_valid ? beats[first + sent] : ~beats[{$random(seed)} % BEATS];
      end
      y_ready = cycle >= hold && {$random(seed)} % 100 >= stalls;
      #1;
      if (^{x_ready, y_valid} === 1'bx) $display("fault the handshake is unknown");
      if (was_stalled && (!y_valid || y !== stalled_y)) $display("fault a stalled result changed");
      was_taken = x_valid && x_ready;
      was_stalled = y_valid && !y_ready;
      stalled_y = y;
      if (was_taken) begin sent = sent + 1; $display("sent %0d", cycle); end
      if (y_valid && y_ready) begin
        if (^y === 1'bx) $display("fault a result is unknown");
        received = received + 1;
        $display("received %0d %h %b", cycle, y, y_last);
      end
      if (received >= wanted) idle = idle + 1;
      tick;
    end
  end endtask

  initial begin
    $readmemh("beats.hex", beats);
    tick; w_restart = 0;
    `include "loads.vh"
    tick;
    `include "phases.vh"
    $finish;
  end
endmodule

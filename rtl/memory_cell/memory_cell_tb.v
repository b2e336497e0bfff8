// Test bench for memory_cell, written by neurohw. Run it in the folder that holds its vectors:
//
//   $ iverilog -o memory_cell.vvp memory_cell_tb.v memory_cell.v && vvp memory_cell.vvp
//   $ verilator --binary --top-module memory_cell_tb memory_cell_tb.v memory_cell.v && obj_dir/Vmemory_cell_tb
//
// It prints PASS, or else FAIL and exits with a non-zero status.
// Each line of memory_cell_x.hex and memory_cell_y.hex is one beat. A last line of 1 shows that a file is whole.

module memory_cell_tb;
  localparam VECTORS = 1024, SAMPLE_BEATS = 1, RESULT_BEATS = 1;
  localparam X_BEATS = VECTORS * SAMPLE_BEATS, Y_BEATS = VECTORS * RESULT_BEATS;

  reg  [1:0] samples [0:X_BEATS];
  reg  [0:0] results [0:Y_BEATS];
  reg  [1:0] x = 0;
  wire [0:0] y;
  integer received = 0, file;

  task fail(input [8*100-1:0] cause);
    begin
      $display("FAIL at vector %0d: %0s", received / RESULT_BEATS, cause);
      $fatal(1);
    end
  endtask

  task load_vectors;
    begin
      samples[X_BEATS] = 0;
      file = $fopen("memory_cell_x.hex", "r");
      if (file == 0) fail("the file of x vectors is missing");
      $fclose(file);
      $readmemh("memory_cell_x.hex", samples);
      if (samples[X_BEATS] !== 1) fail("the file of x vectors is cut short");
      results[Y_BEATS] = 0;
      file = $fopen("memory_cell_y.hex", "r");
      if (file == 0) fail("the file of y vectors is missing");
      $fclose(file);
      $readmemh("memory_cell_y.hex", results);
      if (results[Y_BEATS] !== 1) fail("the file of y vectors is cut short");
    end
  endtask

  task check_result(input is_taken);
    if (y !== results[received] || (y == results[received]) !== 1'b1) begin
      $display("expected %h", results[received][0:0]);
      $display("received %h", y[0:0]);
      fail("wrong or unknown result");
    end
  endtask

  localparam LATENCY = 1, INTERVAL = 1, PATIENCE = 100004;

  localparam TIMED_BEAT = 0;  // The beat of a sample from which those two count.
  localparam LONG_STALL = 1100;
  localparam PACKET = 1;  // The samples from one x_last to the next.

  reg clk = 0, rst = 0, x_valid = 0, x_last = 0, y_ready = 0;
  wire x_ready, y_valid, y_last, broken;
  reg [0:0] held;
  reg is_rough = 0, is_held = 0, was_taken = 0;
  reg [30:0] noise = 31'h2545f491;
  integer sent = 0, cycle = 0, quiet = 0, pause = 0, stalled = 0;
  integer taken_at [0:VECTORS];

  memory_cell core(
    .clk(clk), .rst(rst),
    .x(x), .x_valid(x_valid), .x_ready(x_ready),
    .y(y), .y_valid(y_valid), .y_ready(y_ready)
  );

  task clock_edge;
    begin
      #1 clk = 1;
      #1 clk = 0;
      cycle = cycle + 1;
    end
  endtask

  task start(input with_waits);
    begin
      rst = 1;
      clock_edge;
      rst = 0;
      {x_valid, is_held, was_taken} = 0;
      {sent, received, quiet, pause, stalled} = 0;
      is_rough = with_waits;
    end
  endtask

  // A rough run has gaps in the input and stalls at the output, and pauses that let the core fill or drain.
  task drive;
    begin
      noise = {noise[22:0], noise[30:23] ^ noise[27:20]};
      if (pause != 0) pause = pause - 1;
      else if (was_taken && noise[7:4] == 0) pause = LATENCY + 2;
      if (was_taken || !x_valid) begin
        x_valid = sent < X_BEATS && !(is_rough && (noise[1:0] == 0 || pause != 0 && sent[0]));
        if (x_valid) {x_last, x} = {(sent + 1) % (PACKET * SAMPLE_BEATS) == 0, samples[sent]};
        else if (was_taken) {x_last, x} = ~{x_last, x};
      end
      y_ready = !(is_rough && (noise[3:2] == 0 || pause != 0 && !sent[0]));
      // A receiver may wait for y_valid before it is ready, so y_valid must not wait for y_ready.
      if (is_rough && received % 4 == 1 && !is_held) y_ready = 0;
      // One stall is long enough to fill a queue.
      if (is_rough && received == 3 * RESULT_BEATS && stalled < LONG_STALL) {y_ready, stalled} = {1'b0, stalled + 32'd1};
    end
  endtask

  task step;
    begin
      drive;
      #1;
      if (^{x_ready, y_valid} === 1'bx) fail("x_ready or y_valid is unknown");
      was_taken = x_valid && x_ready;
      if (was_taken) begin
        if (sent % SAMPLE_BEATS <= TIMED_BEAT) taken_at[sent / SAMPLE_BEATS] = cycle;
        if (!is_rough && sent % SAMPLE_BEATS == TIMED_BEAT && sent >= SAMPLE_BEATS)
          if (cycle - taken_at[sent / SAMPLE_BEATS - 1] > INTERVAL) fail("longer than the stated interval");
        sent = sent + 1;
      end
      if (y_valid) begin
        if (sent <= received / RESULT_BEATS * SAMPLE_BEATS) fail("y_valid is high with no result due");
        check_result(y_ready);
        if (is_held && y !== held) fail("y changed while y_ready was low");
        if (!is_rough && received % RESULT_BEATS == 0)
          if (cycle - taken_at[received / RESULT_BEATS] != LATENCY) fail("not the stated latency");
        if (y_ready) received = received + 1;
      end else if (is_held) fail("y_valid fell while y_ready was low");
      {is_held, held} = {y_valid && !y_ready, y};
      quiet = was_taken || y_valid && y_ready ? 0 : quiet + 1;
      if (quiet > PATIENCE) fail(y_ready ? "time-out" : "time-out: y_valid must rise without waiting for y_ready");
      clock_edge;
    end
  endtask

  initial begin
    load_vectors;
    start(0);
    while (received < Y_BEATS) step;
    // Reset while samples are in flight.
    start(1);
    while (sent < 2 * SAMPLE_BEATS + 1 && sent < X_BEATS) step;
    start(1);
    while (received < Y_BEATS) step;
    repeat (LATENCY + 1) step;
    $display("PASS: %0d vectors", VECTORS);
    $finish;
  end
endmodule

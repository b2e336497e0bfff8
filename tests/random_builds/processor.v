// Works a peripheral as docs/processor.md says, and prints each word of a result. Define AXI for AXI4-Lite.
module processor;
  parameter WEIGHT_WORDS = 0, SAMPLE_WORDS = 1, RESULT_WORDS = 1, MOST_CYCLES = 1;
  localparam STATUS = 4, SAMPLE = 16, RESULT = 20, WEIGHTS = 24;
  localparam ROOM = 0, HAS_RESULT = 1, LOADED = 3;
  reg clk = 0, rst = 1, asks = 0, writes = 0;
  reg [4:0] address = 0;
  reg [31:0] data = 0, answer;
  reg [31:0] words [0:WEIGHT_WORDS+SAMPLE_WORDS-1];
  wire [31:0] read_data;
  wire is_taken, is_answered;
  integer sent, received = 0, cycle = 0;

`ifdef AXI
  wire awready, arready, bvalid, rvalid;
  assign is_taken = writes ? awready : arready, is_answered = writes ? bvalid : rvalid;
  top_peripheral peripheral(
    .aclk(clk), .aresetn(!rst), .s_axi_awaddr(address), .s_axi_awvalid(asks && writes), .s_axi_awready(awready),
    .s_axi_wdata(data), .s_axi_wstrb(4'hf), .s_axi_wvalid(asks && writes), .s_axi_bvalid(bvalid), .s_axi_bready(1'b1),
    .s_axi_araddr(address), .s_axi_arvalid(asks && !writes), .s_axi_arready(arready),
    .s_axi_rdata(read_data), .s_axi_rvalid(rvalid), .s_axi_rready(1'b1)
  );
`else
  assign is_taken = is_answered;
  top_peripheral peripheral(
    .wb_clk_i(clk), .wb_rst_i(rst), .wb_cyc_i(asks), .wb_stb_i(asks), .wb_we_i(writes), .wb_adr_i(address[4:2]),
    .wb_sel_i(4'hf), .wb_dat_i(data), .wb_dat_o(read_data), .wb_ack_o(is_answered)
  );
`endif

  task tick; begin
    #1 clk = 1;
    #1 clk = 0;
    cycle = cycle + 1;
    if (cycle > MOST_CYCLES) $finish;
  end endtask

  // Each access follows the one before with no gap.
  reg is_over, was_taken;
  task access(input is_write, input [4:0] place, input [31:0] word); begin
    {asks, writes, address, data, is_over} = {1'b1, is_write, place, word, 1'b0};
    while (!is_over) begin
      #1 {was_taken, is_over, answer} = {is_taken, is_answered, read_data};
      tick;
      if (was_taken) asks = 0;
    end
  end endtask

  initial begin
    $readmemh("words.hex", words);
    tick;
    rst = 0;
    sent = 0;
    while (received < RESULT_WORDS) begin
      access(0, STATUS, 0);
      if (answer[HAS_RESULT]) begin
        access(0, RESULT, 0);
        $display("%h", answer);
        received = received + 1;
      end else if (answer[ROOM] && (sent < WEIGHT_WORDS || answer[LOADED] && sent < WEIGHT_WORDS + SAMPLE_WORDS)) begin
        access(1, sent < WEIGHT_WORDS ? WEIGHTS : SAMPLE, words[sent]);
        sent = sent + 1;
      end
    end
    $finish;
  end
endmodule

// Module top, written by neurohw from "two taps".
//
// clk                  the clock; everything happens on its rising edge
// rst                  synchronous, active high; drops samples in flight and restores the initial state
// x, x_valid, x_ready  the input: a beat is taken when x_valid and x_ready are both high
// x_last               may be tied low; on any beat but a sample's last, it drops that part of a sample
// y, y_valid, y_ready  the output: a beat is held until y_valid and y_ready are both high
// y_last               high on the last beat of each result
//
// Beats have 8 bits, and carry a little-endian array of codes, padded to whole beats.
// A sample is uint8_t[12] in 12 beats. A code beyond its range is saturated.
// A result is uint8_t[10] in 10 beats.
// The latency counts from a sample's last beat to its result's first.
//
// Clock cycles from a sample to its result (latency): 96
// Clock cycles from a sample to the next (interval): 55
//
// A code stands for scale * code + offset. Signed codes are in two's complement.
//
// sample[0]    "x0"             0 to 3,  scale 1.0, offset 0.0
// sample[1]    "x1"             0 to 3,  scale 1.0, offset 0.0
// sample[2]    "x2"             0 to 3,  scale 1.0, offset 0.0
// sample[3]    "x3"             0 to 3,  scale 1.0, offset 0.0
// sample[4]    "x4"             0 to 3,  scale 1.0, offset 0.0
// sample[5]    "x5"             0 to 3,  scale 1.0, offset 0.0
// sample[6]    "x6"             0 to 3,  scale 1.0, offset 0.0
// sample[7]    "x7"             0 to 3,  scale 1.0, offset 0.0
// sample[8]    "x8"             0 to 3,  scale 1.0, offset 0.0
// sample[9]    "x9"             0 to 3,  scale 1.0, offset 0.0
// sample[10]   "x10"            0 to 3,  scale 1.0, offset 0.0
// sample[11]   "x11"            0 to 3,  scale 1.0, offset 0.0
//
// result[0]    "y0"             0 to 63, scale 1.0, offset 0.0
// result[1]    "y1"             0 to 63, scale 1.0, offset 0.0
// result[2]    "y2"             0 to 63, scale 1.0, offset 0.0
// result[3]    "y3"             0 to 63, scale 1.0, offset 0.0
// result[4]    "y4"             0 to 63, scale 1.0, offset 0.0
// result[5]    "y5"             0 to 63, scale 1.0, offset 0.0
// result[6]    "y6"             0 to 63, scale 1.0, offset 0.0
// result[7]    "y7"             0 to 63, scale 1.0, offset 0.0
// result[8]    "y8"             0 to 63, scale 1.0, offset 0.0
// result[9]    "y9"             0 to 63, scale 1.0, offset 0.0

/* verilator lint_off WIDTH */
/* verilator lint_off UNUSED */
module top(clk, rst, x, x_valid, x_ready, x_last, y, y_valid, y_ready, y_last);
  input rst;
  wire rst;
  input [7:0] x;
  wire [7:0] x;
  input x_valid;
  wire x_valid;
  input x_last;
  wire x_last;
  input y_ready;
  wire y_ready;
  output x_ready;
  wire x_ready;
  output [7:0] y;
  wire [7:0] y;
  output y_valid;
  reg y_valid = 1'h0;
  output y_last;
  reg y_last = 1'h0;
  input clk;
  wire clk;
  wire _000_;
  wire _001_;
  wire _002_;
  wire _003_;
  wire [7:0] _004_;
  wire [7:0] _005_;
  wire [7:0] _006_;
  wire _007_;
  wire _008_;
  wire _009_;
  wire _010_;
  wire [4:0] _011_;
  wire _012_;
  wire [7:0] _013_;
  wire [7:0] _014_;
  wire [7:0] _015_;
  wire _016_;
  wire _017_;
  wire _018_;
  wire _019_;
  wire _020_;
  wire _021_;
  wire [4:0] _022_;
  wire _023_;
  wire _024_;
  wire _025_;
  wire _026_;
  wire _027_;
  wire _028_;
  wire _029_;
  wire [3:0] _030_;
  wire _031_;
  wire _032_;
  wire _033_;
  wire _034_;
  wire _035_;
  wire _036_;
  wire [59:0] _037_;
  wire _038_;
  wire [3:0] _039_;
  wire _040_;
  wire _041_;
  wire _042_;
  wire _043_;
  wire _044_;
  wire _045_;
  wire _046_;
  wire [6:0] _047_;
  wire [6:0] _048_;
  wire [1:0] _049_;
  wire [1:0] _050_;
  wire [1:0] _051_;
  wire [1:0] _052_;
  wire [1:0] _053_;
  wire [1:0] _054_;
  wire _055_;
  wire [1:0] _056_;
  wire [1:0] _057_;
  wire [1:0] _058_;
  wire [1:0] _059_;
  wire [1:0] _060_;
  wire [1:0] _061_;
  wire _062_;
  wire [3:0] _063_;
  wire _064_;
  wire _065_;
  wire _066_;
  wire [3:0] _067_;
  wire _068_;
  wire [5:0] _069_;
  wire _070_;
  wire [4:0] _071_;
  wire [4:0] _072_;
  wire _073_;
  wire _074_;
  wire [5:0] _075_;
  wire _076_;
  wire _077_;
  wire _078_;
  wire [3:0] _079_;
  wire _080_;
  wire _081_;
  wire _082_;
  wire _083_;
  wire _084_;
  wire [3:0] _085_;
  wire _086_;
  (* init = 1'h0 *)
  wire has_sample;
  reg [59:0] result = 60'h000000000000000;
  wire result_is_free;
  wire sample_ended;
  wire sample_is_free;
  wire [1:0] slot0;
  wire slot0_beyond;
  wire takes;
  wire takes0;
  wire takes1;
  wire takes10;
  wire takes11;
  wire takes2;
  wire takes3;
  wire takes4;
  wire takes5;
  wire takes6;
  wire takes7;
  wire takes8;
  wire takes9;
  reg [5:0] wait_left = 6'h00;
  wire [23:0] \x$38 ;
  reg [1:0] x0 = 2'h0;
  reg [1:0] x1 = 2'h0;
  reg [1:0] x10 = 2'h0;
  reg [1:0] x11 = 2'h0;
  reg [1:0] x2 = 2'h0;
  reg [1:0] x3 = 2'h0;
  reg [1:0] x4 = 2'h0;
  reg [1:0] x5 = 2'h0;
  reg [1:0] x6 = 2'h0;
  reg [1:0] x7 = 2'h0;
  reg [1:0] x8 = 2'h0;
  reg [1:0] x9 = 2'h0;
  reg [3:0] x_beat = 4'h0;
  wire [3:0] x_beat_following;
  reg x_beat_is_last = 1'h0;
  wire \x_ready$28 ;
  reg \x_valid$10  = 1'h0;
  wire [59:0] \y$62 ;
  reg [3:0] y_beat = 4'h0;
  wire [3:0] y_beat_following;
  (* init = 1'h0 *)
  wire y_beat_is_last;
  wire [7:0] y_choice;
  wire [7:0] \y_choice$18 ;
  wire [7:0] \y_choice$19 ;
  wire [7:0] \y_choice$20 ;
  wire [7:0] \y_choice$21 ;
  wire [7:0] \y_choice$22 ;
  wire [7:0] \y_choice$23 ;
  wire [7:0] \y_choice$24 ;
  wire [7:0] \y_choice$25 ;
  wire \y_ready$26 ;
  wire \y_valid$63 ;
  assign _004_ = x ^ 8'h00;
  assign _005_ = ~ 8'h03;
  assign _006_ = _004_ & _005_;
  assign _007_ = | _006_;
  assign _008_ = ~ 1'h0;
  assign _009_ = 1'h0 & _008_;
  assign slot0_beyond = _007_ | _009_;
  assign _010_ = ~ 1'h0;
  assign _012_ = 1'h0 & _010_;
  assign _013_ = 8'h03 ^ 8'h00;
  assign _014_ = _012_ ? 8'h00 : _013_;
  assign _015_ = slot0_beyond ? _014_ : x;
  assign _016_ = x_beat == 1'h0;
  assign takes0 = takes & _016_;
  assign _017_ = x_beat == 1'h1;
  assign takes1 = takes & _017_;
  assign _018_ = x_beat == 2'h2;
  assign takes2 = takes & _018_;
  assign _019_ = x_beat == 2'h3;
  assign takes3 = takes & _019_;
  assign _020_ = x_beat == 3'h4;
  assign takes4 = takes & _020_;
  assign _021_ = x_beat == 3'h5;
  assign takes5 = takes & _021_;
  assign _023_ = x_beat == 3'h6;
  assign takes6 = takes & _023_;
  assign _024_ = x_beat == 3'h7;
  assign takes7 = takes & _024_;
  assign _025_ = x_beat == 4'h8;
  assign takes8 = takes & _025_;
  assign _026_ = x_beat == 4'h9;
  assign takes9 = takes & _026_;
  assign _027_ = x_beat == 4'ha;
  assign takes10 = takes & _027_;
  assign _028_ = x_beat == 4'hb;
  assign takes11 = takes & _028_;
  assign _029_ = y_valid & y_ready;
  assign _030_ = _029_ ? _022_[3:0] : y_beat;
  assign _031_ = y_valid & y_ready;
  assign _032_ = y_beat == 4'h8;
  assign _034_ = ~ 1'h0;
  assign _035_ = _032_ & _034_;
  assign _036_ = _031_ ? _035_ : y_last;
  assign _037_ = result_is_free ? \y$62  : result;
  assign _038_ = result_is_free ? \y_valid$63  : y_valid;
  assign _039_ = takes ? _072_[3:0] : x_beat;
  assign _040_ = x_beat == 4'ha;
  assign _041_ = ~ x_last;
  assign _042_ = _040_ & _041_;
  assign _043_ = takes ? _042_ : x_beat_is_last;
  assign _045_ = wait_left == 1'h0;
  assign _046_ = ~ _045_;
  assign _047_ = wait_left - _046_;
  assign _048_ = sample_ended ? 7'h36 : _047_;
  assign _049_ = takes0 ? _015_[1:0] : x0;
  assign _050_ = takes1 ? _015_[1:0] : x1;
  assign _051_ = takes2 ? _015_[1:0] : x2;
  assign _052_ = takes3 ? _015_[1:0] : x3;
  assign _053_ = takes4 ? _015_[1:0] : x4;
  assign _054_ = takes5 ? _015_[1:0] : x5;
  assign _056_ = takes6 ? _015_[1:0] : x6;
  assign _057_ = takes7 ? _015_[1:0] : x7;
  assign _058_ = takes8 ? _015_[1:0] : x8;
  assign _059_ = takes9 ? _015_[1:0] : x9;
  assign _060_ = takes10 ? _015_[1:0] : x10;
  assign _061_ = takes11 ? _015_[1:0] : x11;
  assign _062_ = sample_is_free ? sample_ended : \x_valid$10 ;
  always @(posedge clk)
    y_beat <= _063_;
  always @(posedge clk)
    y_last <= _064_;
  always @(posedge clk)
    result <= _037_;
  always @(posedge clk)
    y_valid <= _065_;
  always @(posedge clk)
    x_beat <= _067_;
  always @(posedge clk)
    x_beat_is_last <= _068_;
  always @(posedge clk)
    wait_left <= _069_;
  always @(posedge clk)
    x0 <= _049_;
  always @(posedge clk)
    x1 <= _050_;
  always @(posedge clk)
    x2 <= _051_;
  always @(posedge clk)
    x3 <= _052_;
  always @(posedge clk)
    x4 <= _053_;
  always @(posedge clk)
    x5 <= _054_;
  always @(posedge clk)
    x6 <= _056_;
  always @(posedge clk)
    x7 <= _057_;
  always @(posedge clk)
    x8 <= _058_;
  always @(posedge clk)
    x9 <= _059_;
  always @(posedge clk)
    x10 <= _060_;
  always @(posedge clk)
    x11 <= _061_;
  always @(posedge clk)
    \x_valid$10  <= _070_;
  assign _000_ = y_last | 1'h0;
  assign _011_ = y_beat + 1'h1;
  assign _022_ = _000_ ? 5'h00 : _011_;
  assign _033_ = ~ y_valid;
  assign _044_ = y_ready & y_last;
  assign result_is_free = _033_ | _044_;
  assign y_choice = y_beat[0] ? { 2'h0, result[11:6] } : { 2'h0, result[5:0] };
  assign \y_choice$18  = y_beat[0] ? { 2'h0, result[23:18] } : { 2'h0, result[17:12] };
  assign \y_choice$19  = y_beat[0] ? { 2'h0, result[35:30] } : { 2'h0, result[29:24] };
  assign \y_choice$20  = y_beat[0] ? { 2'h0, result[47:42] } : { 2'h0, result[41:36] };
  assign \y_choice$21  = y_beat[0] ? { 2'h0, result[59:54] } : { 2'h0, result[53:48] };
  assign \y_choice$22  = y_beat[1] ? \y_choice$18  : y_choice;
  assign \y_choice$23  = y_beat[1] ? \y_choice$20  : \y_choice$19 ;
  assign \y_choice$24  = y_beat[2] ? \y_choice$23  : \y_choice$22 ;
  assign y = y_beat[3] ? \y_choice$21  : \y_choice$24 ;
  assign _055_ = ~ \x_valid$10 ;
  assign sample_is_free = _055_ | \x_ready$28 ;
  assign takes = x_valid & x_ready;
  assign _066_ = x_beat_is_last | x_last;
  assign _071_ = x_beat + 1'h1;
  assign _072_ = _066_ ? 5'h00 : _071_;
  assign sample_ended = takes & x_beat_is_last;
  assign _001_ = wait_left == 1'h0;
  assign _002_ = ~ x_beat_is_last;
  assign _003_ = _001_ | _002_;
  assign x_ready = sample_is_free & _003_;
  assign _073_ = _074_ ? 1'h0 : _062_;
  assign _075_ = _076_ ? 6'h00 : _048_[5:0];
  assign _077_ = _078_ ? 1'h0 : _043_;
  assign _079_ = _080_ ? 4'h0 : _039_;
  assign _081_ = _082_ ? 1'h0 : _038_;
  assign _083_ = _084_ ? 1'h0 : _036_;
  assign _085_ = _086_ ? 4'h0 : _030_;
  \top.core  core (
    .clk(clk),
    .rst(rst),
    .x(\x$38 ),
    .x_ready(\x_ready$28 ),
    .x_valid(\x_valid$10 ),
    .y(\y$62 ),
    .y_ready(result_is_free),
    .y_valid(\y_valid$63 )
  );
  assign has_sample = \x_valid$10 ;
  assign y_beat_following = _022_[3:0];
  assign y_beat_is_last = y_last;
  assign \y_choice$25  = y;
  assign \y_ready$26  = result_is_free;
  assign x_beat_following = _072_[3:0];
  assign slot0 = _015_[1:0];
  assign \x$38 [23:22] = x11;
  assign \x$38 [21:20] = x10;
  assign \x$38 [19:18] = x9;
  assign \x$38 [17:16] = x8;
  assign \x$38 [15:14] = x7;
  assign \x$38 [13:12] = x6;
  assign \x$38 [11:10] = x5;
  assign \x$38 [9:8] = x4;
  assign \x$38 [7:6] = x3;
  assign \x$38 [5:4] = x2;
  assign \x$38 [3:2] = x1;
  assign \x$38 [1:0] = x0;
  assign _074_ = rst;
  assign _070_ = _073_;
  assign _076_ = rst;
  assign _069_ = _075_;
  assign _078_ = rst;
  assign _068_ = _077_;
  assign _080_ = rst;
  assign _067_ = _079_;
  assign _082_ = rst;
  assign _065_ = _081_;
  assign _084_ = rst;
  assign _064_ = _083_;
  assign _086_ = rst;
  assign _063_ = _085_;
endmodule

module \top.core (rst, y_ready, x_ready, y_valid, x, x_valid, y, clk);
  input rst;
  wire rst;
  input y_ready;
  wire y_ready;
  output x_ready;
  wire x_ready;
  output y_valid;
  wire y_valid;
  input [23:0] x;
  wire [23:0] x;
  input x_valid;
  wire x_valid;
  output [59:0] y;
  reg [59:0] y = 60'h000000000000000;
  input clk;
  wire clk;
  wire _0000_;
  wire _0001_;
  wire [3:0] _0002_;
  wire [2:0] _0003_;
  wire [2:0] _0004_;
  wire [2:0] _0005_;
  wire [5:0] _0006_;
  wire [5:0] _0007_;
  wire [5:0] _0008_;
  wire [1:0] _0009_;
  wire [1:0] _0010_;
  wire _0011_;
  wire _0012_;
  wire [4:0] _0013_;
  wire [4:0] _0014_;
  wire _0015_;
  wire _0016_;
  wire [4:0] _0017_;
  wire [4:0] _0018_;
  wire _0019_;
  wire _0020_;
  wire _0021_;
  wire _0022_;
  wire _0023_;
  wire _0024_;
  wire _0025_;
  wire _0026_;
  wire _0027_;
  wire _0028_;
  wire _0029_;
  wire _0030_;
  wire _0031_;
  wire [1:0] _0032_;
  wire [1:0] _0033_;
  wire _0034_;
  wire [1:0] _0035_;
  wire _0036_;
  wire _0037_;
  wire _0038_;
  wire [1:0] _0039_;
  wire [1:0] _0040_;
  wire [1:0] _0041_;
  wire _0042_;
  wire _0043_;
  wire _0044_;
  wire _0045_;
  wire [3:0] _0046_;
  wire [3:0] _0047_;
  wire [3:0] _0048_;
  wire _0049_;
  wire _0050_;
  wire _0051_;
  wire _0052_;
  wire _0053_;
  wire _0054_;
  wire _0055_;
  wire _0056_;
  wire [1:0] _0057_;
  wire [1:0] _0058_;
  wire [1:0] _0059_;
  wire [1:0] _0060_;
  wire [5:0] _0061_;
  wire [5:0] _0062_;
  wire _0063_;
  wire [3:0] _0064_;
  wire [3:0] _0065_;
  wire [3:0] _0066_;
  wire _0067_;
  wire [3:0] _0068_;
  wire [4:0] _0069_;
  wire [4:0] _0070_;
  wire [2:0] _0071_;
  wire [2:0] _0072_;
  wire [4:0] _0073_;
  wire [4:0] _0074_;
  wire [4:0] _0075_;
  wire [7:0] _0076_;
  wire [7:0] _0077_;
  wire _0078_;
  wire [7:0] _0079_;
  wire [1:0] _0080_;
  wire [1:0] _0081_;
  wire _0082_;
  wire [4:0] _0083_;
  wire [4:0] _0084_;
  wire _0085_;
  wire _0086_;
  wire [4:0] _0087_;
  wire [4:0] _0088_;
  wire _0089_;
  wire _0090_;
  wire _0091_;
  wire _0092_;
  wire _0093_;
  wire _0094_;
  wire _0095_;
  wire _0096_;
  wire _0097_;
  wire _0098_;
  wire _0099_;
  wire _0100_;
  wire _0101_;
  wire _0102_;
  wire [3:0] _0103_;
  wire [3:0] _0104_;
  wire [3:0] _0105_;
  wire _0106_;
  wire _0107_;
  wire _0108_;
  wire [1:0] _0109_;
  wire [1:0] _0110_;
  wire _0111_;
  wire _0112_;
  wire [1:0] _0113_;
  wire _0114_;
  wire _0115_;
  wire _0116_;
  wire _0117_;
  wire _0118_;
  wire _0119_;
  wire [1:0] _0120_;
  wire [1:0] _0121_;
  wire [1:0] _0122_;
  wire _0123_;
  wire [5:0] _0124_;
  wire [5:0] _0125_;
  wire _0126_;
  wire [4:0] _0127_;
  wire [4:0] _0128_;
  wire [4:0] _0129_;
  wire [4:0] _0130_;
  wire [4:0] _0131_;
  wire [4:0] _0132_;
  wire _0133_;
  wire _0134_;
  wire [4:0] _0135_;
  wire [4:0] _0136_;
  wire _0137_;
  wire _0138_;
  wire [4:0] _0139_;
  wire [4:0] _0140_;
  wire _0141_;
  wire _0142_;
  wire _0143_;
  wire _0144_;
  wire _0145_;
  wire _0146_;
  wire _0147_;
  wire _0148_;
  wire _0149_;
  wire _0150_;
  wire _0151_;
  wire _0152_;
  wire _0153_;
  wire _0154_;
  wire [6:0] _0155_;
  wire _0156_;
  wire [6:0] _0157_;
  wire [6:0] _0158_;
  wire [2:0] _0159_;
  wire [3:0] _0160_;
  wire _0161_;
  wire _0162_;
  wire [5:0] _0163_;
  wire _0164_;
  wire _0165_;
  wire [5:0] _0166_;
  wire _0167_;
  wire _0168_;
  wire _0169_;
  wire [5:0] _0170_;
  wire _0171_;
  wire _0172_;
  wire [5:0] _0173_;
  wire _0174_;
  wire _0175_;
  wire [5:0] _0176_;
  wire _0177_;
  wire _0178_;
  wire _0179_;
  wire [5:0] _0180_;
  wire _0181_;
  wire _0182_;
  wire [5:0] _0183_;
  wire _0184_;
  wire _0185_;
  wire [5:0] _0186_;
  wire _0187_;
  wire _0188_;
  wire _0189_;
  wire [5:0] _0190_;
  wire _0191_;
  wire _0192_;
  wire [5:0] _0193_;
  wire _0194_;
  wire [2:0] _0195_;
  wire [3:0] _0196_;
  wire _0197_;
  wire [59:0] _0198_;
  wire [59:0] _0199_;
  wire _0200_;
  wire _0201_;
  wire [59:0] _0202_;
  wire [59:0] _0203_;
  wire _0204_;
  wire _0205_;
  wire [5:0] _0206_;
  wire _0207_;
  wire [4:0] _0208_;
  wire _0209_;
  wire _0210_;
  wire _0211_;
  wire _0212_;
  wire [4:0] _0213_;
  wire [4:0] _0214_;
  wire _0215_;
  wire _0216_;
  wire _0217_;
  wire _0218_;
  wire _0219_;
  wire _0220_;
  wire _0221_;
  wire _0222_;
  wire _0223_;
  wire _0224_;
  wire _0225_;
  wire _0226_;
  wire _0227_;
  wire _0228_;
  wire _0229_;
  wire _0230_;
  wire _0231_;
  wire _0232_;
  wire _0233_;
  wire _0234_;
  wire _0235_;
  wire _0236_;
  wire _0237_;
  wire _0238_;
  wire _0239_;
  wire [2:0] _0240_;
  wire [2:0] _0241_;
  wire _0242_;
  wire _0243_;
  wire _0244_;
  wire _0245_;
  wire _0246_;
  wire _0247_;
  wire _0248_;
  wire _0249_;
  wire _0250_;
  wire _0251_;
  wire _0252_;
  wire _0253_;
  wire _0254_;
  wire _0255_;
  wire _0256_;
  wire _0257_;
  wire _0258_;
  wire _0259_;
  wire _0260_;
  wire _0261_;
  wire _0262_;
  wire _0263_;
  wire _0264_;
  wire _0265_;
  wire [3:0] _0266_;
  wire _0267_;
  wire [3:0] _0268_;
  wire _0269_;
  wire _0270_;
  wire _0271_;
  wire _0272_;
  wire _0273_;
  wire _0274_;
  wire _0275_;
  wire _0276_;
  wire _0277_;
  wire _0278_;
  wire _0279_;
  wire _0280_;
  wire _0281_;
  wire _0282_;
  wire _0283_;
  wire _0284_;
  wire _0285_;
  wire _0286_;
  wire _0287_;
  wire [5:0] _0288_;
  wire _0289_;
  wire [1:0] _0290_;
  wire _0291_;
  wire [1:0] _0292_;
  wire _0293_;
  wire _0294_;
  wire _0295_;
  wire _0296_;
  wire [1:0] _0297_;
  wire [1:0] _0298_;
  wire [4:0] _0299_;
  wire [4:0] _0300_;
  wire _0301_;
  wire _0302_;
  wire [23:0] _0303_;
  wire _0304_;
  wire [6:0] _0305_;
  wire [6:0] _0306_;
  wire _0307_;
  wire [6:0] _0308_;
  wire _0309_;
  wire _0310_;
  wire [5:0] _0311_;
  wire [5:0] _0312_;
  wire [5:0] _0313_;
  wire _0314_;
  wire [1:0] _0315_;
  wire [1:0] _0316_;
  wire [1:0] _0317_;
  wire _0318_;
  wire _0319_;
  wire _0320_;
  wire _0321_;
  wire [1:0] _0322_;
  wire [1:0] _0323_;
  wire [1:0] _0324_;
  wire _0325_;
  wire _0326_;
  wire _0327_;
  wire [1:0] _0328_;
  wire _0329_;
  wire [1:0] _0330_;
  wire [1:0] _0331_;
  wire _0332_;
  wire _0333_;
  wire _0334_;
  wire [3:0] _0335_;
  wire [3:0] _0336_;
  wire [3:0] _0337_;
  wire _0338_;
  wire _0339_;
  wire _0340_;
  wire _0341_;
  wire _0342_;
  wire _0343_;
  wire _0344_;
  wire _0345_;
  wire _0346_;
  wire [2:0] _0347_;
  wire [2:0] _0348_;
  wire [2:0] _0349_;
  wire [2:0] _0350_;
  wire _0351_;
  wire [2:0] _0352_;
  wire [5:0] _0353_;
  wire [5:0] _0354_;
  wire [5:0] _0355_;
  wire [5:0] _0356_;
  wire [5:0] _0357_;
  wire [5:0] _0358_;
  wire [5:0] _0359_;
  wire [5:0] _0360_;
  wire [3:0] _0361_;
  wire _0362_;
  wire _0363_;
  wire _0364_;
  wire _0365_;
  wire _0366_;
  wire _0367_;
  wire _0368_;
  wire _0369_;
  wire _0370_;
  wire _0371_;
  wire _0372_;
  wire _0373_;
  wire _0374_;
  wire _0375_;
  wire _0376_;
  wire _0377_;
  wire _0378_;
  wire _0379_;
  wire _0380_;
  wire _0381_;
  wire _0382_;
  wire _0383_;
  wire _0384_;
  wire _0385_;
  wire _0386_;
  wire _0387_;
  wire _0388_;
  wire _0389_;
  wire _0390_;
  wire _0391_;
  wire _0392_;
  wire _0393_;
  wire _0394_;
  wire _0395_;
  wire _0396_;
  wire _0397_;
  wire _0398_;
  wire _0399_;
  wire _0400_;
  wire _0401_;
  wire _0402_;
  wire _0403_;
  wire _0404_;
  wire _0405_;
  wire _0406_;
  wire [4:0] _0407_;
  wire _0408_;
  wire [4:0] _0409_;
  wire _0410_;
  wire _0411_;
  wire _0412_;
  wire _0413_;
  wire _0414_;
  wire _0415_;
  wire _0416_;
  wire _0417_;
  wire [4:0] _0418_;
  wire _0419_;
  wire _0420_;
  wire _0421_;
  wire [5:0] _0422_;
  wire _0423_;
  wire _0424_;
  wire _0425_;
  wire _0426_;
  wire _0427_;
  wire _0428_;
  wire _0429_;
  wire _0430_;
  wire _0431_;
  wire _0432_;
  wire [1:0] _0433_;
  wire _0434_;
  wire _0435_;
  wire _0436_;
  wire _0437_;
  wire _0438_;
  wire _0439_;
  wire _0440_;
  wire _0441_;
  wire _0442_;
  wire _0443_;
  wire _0444_;
  wire _0445_;
  wire _0446_;
  wire _0447_;
  wire _0448_;
  wire _0449_;
  wire _0450_;
  wire _0451_;
  wire _0452_;
  wire _0453_;
  wire _0454_;
  wire _0455_;
  wire _0456_;
  wire _0457_;
  wire _0458_;
  wire _0459_;
  wire _0460_;
  wire [3:0] _0461_;
  wire _0462_;
  wire [3:0] _0463_;
  wire _0464_;
  wire _0465_;
  wire _0466_;
  wire _0467_;
  wire _0468_;
  wire _0469_;
  wire _0470_;
  wire _0471_;
  wire _0472_;
  wire _0473_;
  wire _0474_;
  wire _0475_;
  wire _0476_;
  wire [1:0] _0477_;
  wire _0478_;
  wire _0479_;
  wire _0480_;
  wire _0481_;
  wire _0482_;
  wire _0483_;
  wire _0484_;
  wire _0485_;
  wire _0486_;
  wire _0487_;
  wire _0488_;
  wire _0489_;
  wire _0490_;
  wire _0491_;
  wire _0492_;
  wire _0493_;
  wire _0494_;
  wire _0495_;
  wire _0496_;
  wire _0497_;
  wire _0498_;
  wire [5:0] _0499_;
  wire _0500_;
  wire _0501_;
  wire _0502_;
  wire _0503_;
  wire _0504_;
  wire _0505_;
  wire _0506_;
  wire _0507_;
  wire _0508_;
  wire _0509_;
  wire _0510_;
  wire _0511_;
  wire _0512_;
  wire _0513_;
  wire [2:0] _0514_;
  wire _0515_;
  wire [2:0] _0516_;
  wire _0517_;
  wire _0518_;
  wire _0519_;
  wire _0520_;
  wire _0521_;
  reg [4:0] \$signature__addr  = 5'h00;
  reg [3:0] \$signature__addr$152  = 4'h0;
  reg [2:0] \$signature__addr$94  = 3'h0;
  reg [1:0] \$signature__data  = 2'h0;
  reg [5:0] \$signature__data$148  = 6'h00;
  reg [3:0] \$signature__data$90  = 4'h0;
  reg \$signature__en  = 1'h0;
  reg \$signature__en$146  = 1'h0;
  reg \$signature__en$88  = 1'h0;
  reg advance = 1'h0;
  reg \advance$132  = 1'h0;
  reg \advance$170  = 1'h0;
  wire captures;
  wire \captures$115 ;
  wire \captures$156 ;
  reg captures_1 = 1'h0;
  reg \captures_1$267  = 1'h0;
  reg \captures_1$307  = 1'h0;
  reg captures_2 = 1'h0;
  reg \captures_2$268  = 1'h0;
  reg \captures_2$308  = 1'h0;
  reg ended = 1'h0;
  (* init = 1'h0 *)
  wire ends_sum;
  (* init = 1'h0 *)
  wire \ends_sum$114 ;
  reg ends_sum_1 = 1'h0;
  reg \ends_sum_1$265  = 1'h0;
  reg ends_sum_2 = 1'h0;
  reg \ends_sum_2$266  = 1'h0;
  reg ends_sum_value = 1'h0;
  reg \ends_sum_value$113  = 1'h0;
  reg [3:0] flush_left = 4'h0;
  reg [3:0] \flush_left$281  = 4'h0;
  reg [3:0] \flush_left$316  = 4'h0;
  reg flushing = 1'h0;
  reg \flushing$282  = 1'h0;
  reg \flushing$317  = 1'h0;
  wire gives;
  reg [1:0] held = 2'h0;
  reg idle = 1'h1;
  reg \idle$284  = 1'h1;
  reg \idle$319  = 1'h1;
  reg [3:0] input_index = 4'h0;
  reg [23:0] input_queue = 24'h000000;
  reg [3:0] lane0_held = 4'h0;
  reg [5:0] \lane0_held$270  = 6'h00;
  wire [1:0] lane0_row0;
  wire [3:0] \lane0_row0$106 ;
  wire signed [2:0] lane0_row2;
  wire signed [4:0] \lane0_row2$109 ;
  reg signed [4:0] lane0_sum2 = 5'h00;
  reg signed [6:0] \lane0_sum2$257  = 7'h00;
  reg [3:0] lane0_term0 = 4'h0;
  reg [5:0] \lane0_term0$255  = 6'h00;
  reg signed [2:0] lane0_term2 = 3'h0;
  reg signed [4:0] \lane0_term2$256  = 5'h00;
  reg [3:0] lane0_total = 4'h0;
  reg [5:0] \lane0_total$269  = 6'h00;
  reg signed [2:0] lane0_weight = 3'h0;
  reg signed [2:0] \lane0_weight$107  = 3'h0;
  reg signed [2:0] lane_negated = 3'h0;
  reg signed [4:0] \lane_negated$110  = 5'h00;
  reg [1:0] lane_operand = 2'h0;
  reg [3:0] \lane_operand$108  = 4'h0;
  wire last_tap;
  wire \last_tap$141 ;
  wire \last_tap$83 ;
  reg launch = 1'h0;
  reg \launch$285  = 1'h0;
  reg \launch$320  = 1'h0;
  reg launched = 1'h0;
  reg \launched$286  = 1'h0;
  reg \launched$321  = 1'h0;
  reg loop0_end = 1'h0;
  reg \loop0_end$137  = 1'h0;
  reg \loop0_end$76  = 1'h0;
  reg loop0_left = 1'h0;
  reg \loop0_left$238  = 1'h0;
  reg [2:0] \loop0_left$287  = 3'h0;
  wire loop0_moves;
  wire \loop0_moves$134 ;
  wire \loop0_moves$73 ;
  wire loop0_reloads;
  wire \loop0_reloads$136 ;
  wire \loop0_reloads$75 ;
  reg loop1_end = 1'h0;
  reg \loop1_end$140  = 1'h0;
  reg \loop1_end$79  = 1'h0;
  reg loop1_left = 1'h0;
  reg \loop1_left$239  = 1'h0;
  reg \loop1_left$288  = 1'h0;
  wire loop1_moves;
  wire \loop1_moves$138 ;
  wire \loop1_moves$77 ;
  wire loop1_reloads;
  wire \loop1_reloads$139 ;
  wire \loop1_reloads$78 ;
  reg loop2_end = 1'h0;
  reg \loop2_end$82  = 1'h0;
  reg loop2_left = 1'h0;
  reg [2:0] \loop2_left$240  = 3'h0;
  wire loop2_moves;
  wire \loop2_moves$80 ;
  wire loop2_reloads;
  wire \loop2_reloads$81 ;
  reg loop3_end = 1'h0;
  reg [2:0] loop3_left = 3'h0;
  wire loop3_moves;
  wire loop3_reloads;
  wire mac_2_done;
  reg [3:0] mac_2_operand = 4'h0;
  (* init = 1'h0 *)
  wire mac_2_queue_enable;
  (* init = 3'h0 *)
  wire [2:0] mac_2_queue_head;
  reg [2:0] mac_2_queue_head_base = 3'h0;
  wire [3:0] mac_2_queue_read;
  (* init = 3'h0 *)
  wire [2:0] mac_2_queue_tail;
  reg [2:0] mac_2_queue_tail_base = 3'h0;
  (* init = 4'h0 *)
  wire [3:0] mac_2_queue_value;
  reg [3:0] mac_2_queue_word = 4'h0;
  wire mac_done;
  reg [1:0] mac_operand = 2'h0;
  (* init = 1'h0 *)
  wire mac_queue_enable;
  (* init = 5'h00 *)
  wire [4:0] mac_queue_head;
  reg [4:0] mac_queue_head_base = 5'h00;
  wire [1:0] mac_queue_read;
  (* init = 5'h00 *)
  wire [4:0] mac_queue_tail;
  reg [4:0] mac_queue_tail_base = 5'h00;
  (* init = 2'h0 *)
  wire [1:0] mac_queue_value;
  reg [1:0] mac_queue_word = 2'h0;
  (* init = 3'h0 *)
  wire [2:0] moving;
  (* init = 2'h0 *)
  wire [1:0] \moving$143 ;
  (* init = 2'h0 *)
  wire [1:0] \moving$85 ;
  reg [2:0] moving_1 = 3'h0;
  reg [1:0] \moving_1$249  = 2'h0;
  reg [1:0] \moving_1$297  = 2'h0;
  (* init = 3'h0 *)
  wire [2:0] moving_2;
  reg [1:0] \moving_2$298  = 2'h0;
  (* init = 2'h0 *)
  wire [1:0] \moving_2$99 ;
  reg [2:0] moving_3 = 3'h0;
  reg [1:0] \moving_3$258  = 2'h0;
  reg [1:0] \moving_3$299  = 2'h0;
  reg [2:0] moving_4 = 3'h0;
  reg [1:0] \moving_4$259  = 2'h0;
  reg [1:0] \moving_4$300  = 2'h0;
  reg [2:0] moving_5 = 3'h0;
  reg [1:0] \moving_5$260  = 2'h0;
  reg [1:0] \moving_5$310  = 2'h0;
  (* init = 3'h0 *)
  wire [2:0] moving_6;
  (* init = 2'h0 *)
  wire [1:0] \moving_6$112 ;
  (* init = 2'h0 *)
  wire [1:0] \moving_6$159 ;
  reg [2:0] moving_7 = 3'h0;
  reg [1:0] \moving_7$275  = 2'h0;
  (* init = 3'h0 *)
  wire [2:0] moving_8;
  (* init = 2'h0 *)
  wire [1:0] \moving_8$121 ;
  reg [5:0] operand_1 = 6'h00;
  reg [5:0] operand_2 = 6'h00;
  wire output_enable;
  wire \output_enable$130 ;
  wire \output_enable$168 ;
  wire outputs_done;
  reg [5:0] outputs_operand = 6'h00;
  (* init = 1'h0 *)
  wire outputs_queue_enable;
  (* init = 4'h0 *)
  wire [3:0] outputs_queue_head;
  reg [3:0] outputs_queue_head_base = 4'h0;
  wire [5:0] outputs_queue_read;
  (* init = 4'h0 *)
  wire [3:0] outputs_queue_tail;
  reg [3:0] outputs_queue_tail_base = 4'h0;
  (* init = 6'h00 *)
  wire [5:0] outputs_queue_value;
  reg [5:0] outputs_queue_word = 6'h00;
  reg pass_counter = 1'h0;
  reg \pass_counter$283  = 1'h0;
  reg \pass_counter$318  = 1'h0;
  reg pending_lanes = 1'h0;
  reg \pending_lanes$274  = 1'h0;
  reg \pending_lanes$309  = 1'h0;
  reg [2:0] port__addr = 3'h0;
  reg [1:0] \port__addr$102  = 2'h0;
  reg [1:0] \port__addr$111  = 2'h0;
  (* init = 2'h0 *)
  wire [1:0] \port__addr$117 ;
  reg [1:0] \port__addr$120  = 2'h0;
  reg [1:0] \port__addr$142  = 2'h0;
  reg [1:0] \port__addr$158  = 2'h0;
  reg [2:0] \port__addr$37  = 3'h0;
  reg [2:0] \port__addr$41  = 3'h0;
  reg [2:0] \port__addr$50  = 3'h0;
  (* init = 3'h0 *)
  wire [2:0] \port__addr$56 ;
  reg [2:0] \port__addr$59  = 3'h0;
  reg [1:0] \port__addr$84  = 2'h0;
  reg [1:0] \port__addr$98  = 2'h0;
  wire [3:0] port__data;
  wire \port__data$201 ;
  wire [1:0] \port__data$205 ;
  wire \port__data$212 ;
  wire \port__data$222 ;
  wire \port__data$227 ;
  wire [1:0] \port__data$242 ;
  wire \port__data$250 ;
  wire [1:0] \port__data$254 ;
  wire \port__data$261 ;
  wire \port__data$271 ;
  wire \port__data$276 ;
  wire [1:0] \port__data$290 ;
  wire \port__data$311 ;
  reg [4:0] reader__addr = 5'h00;
  reg [3:0] \reader__addr$154  = 4'h0;
  reg [2:0] \reader__addr$96  = 3'h0;
  wire [1:0] reader__data;
  wire [5:0] \reader__data$151 ;
  wire [3:0] \reader__data$93 ;
  (* init = 60'h000000000000000 *)
  wire [59:0] result0;
  wire result0_free;
  reg [59:0] result1 = 60'h000000000000000;
  wire result1_free;
  reg row = 1'h0;
  reg \row$272  = 1'h0;
  reg row_1 = 1'h0;
  reg \row_1$273  = 1'h0;
  (* init = 1'h0 *)
  wire row_step;
  (* init = 1'h0 *)
  wire \row_step$119 ;
  reg row_step_value = 1'h0;
  reg \row_step_value$118  = 1'h0;
  reg running = 1'h0;
  reg \running$135  = 1'h0;
  reg \running$74  = 1'h0;
  reg [5:0] scalar = 6'h00;
  wire scratch_address;
  wire \scratch_address$126 ;
  wire \scratch_address$164 ;
  wire scratch_enable;
  wire \scratch_enable$124 ;
  wire \scratch_enable$162 ;
  wire scratch_value;
  wire \scratch_value$128 ;
  wire \scratch_value$166 ;
  reg sending = 1'h0;
  wire sent;
  reg signed [4:0] source = 5'h00;
  reg signed [4:0] \source$244  = 5'h00;
  reg signed [4:0] \source$292  = 5'h00;
  reg [3:0] source_step = 4'h0;
  reg [1:0] \source_step$145  = 2'h0;
  reg [1:0] \source_step$87  = 2'h0;
  wire signed [4:0] source_step_value;
  wire signed [4:0] \source_step_value$144 ;
  wire signed [4:0] \source_step_value$86 ;
  reg start = 1'h0;
  reg \start$185  = 1'h0;
  reg \start$187  = 1'h0;
  reg [5:0] start_left = 6'h00;
  reg [4:0] \start_left$186  = 5'h00;
  wire stops;
  wire \stops$131 ;
  wire \stops$169 ;
  wire takes;
  reg [3:0] target = 4'h0;
  reg [3:0] \target$279  = 4'h0;
  reg [3:0] \target$314  = 4'h0;
  reg [3:0] target_1 = 4'h0;
  reg [3:0] \target_1$280  = 4'h0;
  reg [3:0] \target_1$315  = 4'h0;
  reg target_step = 1'h0;
  reg \target_step$123  = 1'h0;
  reg \target_step$161  = 1'h0;
  wire [3:0] target_step_value;
  wire [3:0] \target_step_value$122 ;
  wire [3:0] \target_step_value$160 ;
  reg [1:0] under_way = 2'h0;
  reg valid = 1'h0;
  reg \valid$241  = 1'h0;
  reg \valid$289  = 1'h0;
  reg valid_1 = 1'h0;
  reg \valid_1$243  = 1'h0;
  reg \valid_1$291  = 1'h0;
  reg valid_2 = 1'h0;
  reg \valid_2$251  = 1'h0;
  reg \valid_2$301  = 1'h0;
  reg valid_3 = 1'h0;
  reg \valid_3$252  = 1'h0;
  reg \valid_3$302  = 1'h0;
  reg valid_4 = 1'h0;
  reg \valid_4$262  = 1'h0;
  reg \valid_4$303  = 1'h0;
  reg valid_5 = 1'h0;
  reg \valid_5$214  = 1'h0;
  reg \valid_5$263  = 1'h0;
  reg valid_6 = 1'h0;
  reg \valid_6$264  = 1'h0;
  reg \valid_6$312  = 1'h0;
  reg valid_7 = 1'h0;
  reg \valid_7$116  = 1'h0;
  reg \valid_7$313  = 1'h0;
  reg valid_8 = 1'h0;
  reg \valid_8$277  = 1'h0;
  reg valid_9 = 1'h0;
  reg \valid_9$278  = 1'h0;
  reg [5:0] wait_left = 6'h00;
  (* init = 3'h0 *)
  wire [2:0] weight;
  (* init = 2'h0 *)
  wire [1:0] \weight$103 ;
  reg weight_step = 1'h0;
  reg \weight_step$101  = 1'h0;
  wire [2:0] weight_step_value;
  wire [1:0] \weight_step_value$100 ;
  reg [1:0] weights = 2'h0;
  reg [1:0] \weights$253  = 2'h0;
  reg [1:0] weights_1 = 2'h0;
  reg [1:0] \weights_1$105  = 2'h0;
  wire [2:0] weights_value;
  wire [2:0] \weights_value$104 ;
  reg [3:0] write_address = 4'h0;
  reg [3:0] \write_address$127  = 4'h0;
  reg [3:0] \write_address$165  = 4'h0;
  reg write_enable = 1'h0;
  reg \write_enable$125  = 1'h0;
  reg \write_enable$163  = 1'h0;
  reg [3:0] write_value = 4'h0;
  reg [5:0] \write_value$129  = 6'h00;
  reg [5:0] \write_value$167  = 6'h00;
  reg [5:0] y0 = 6'h00;
  reg [5:0] y1 = 6'h00;
  reg [5:0] y2 = 6'h00;
  reg [5:0] y3 = 6'h00;
  reg [5:0] y4 = 6'h00;
  reg [5:0] y5 = 6'h00;
  reg [5:0] y6 = 6'h00;
  reg [5:0] y7 = 6'h00;
  reg [5:0] y8 = 6'h00;
  reg [5:0] y9 = 6'h00;
  (* rom_style = "logic" *)
  reg [0:0] ends_sum_memory12 [3:0];
  initial begin
    ends_sum_memory12[0] = 1'h0;
    ends_sum_memory12[1] = 1'h1;
    ends_sum_memory12[2] = 1'h1;
    ends_sum_memory12[3] = 1'h1;
  end
  assign \port__data$261  = ends_sum_memory12[\port__addr$111 ];
  (* rom_style = "logic" *)
  reg [0:0] ends_sum_memory5 [7:0];
  initial begin
    ends_sum_memory5[0] = 1'h0;
    ends_sum_memory5[1] = 1'h0;
    ends_sum_memory5[2] = 1'h1;
    ends_sum_memory5[3] = 1'h1;
    ends_sum_memory5[4] = 1'h1;
    ends_sum_memory5[5] = 1'h0;
    ends_sum_memory5[6] = 1'h0;
    ends_sum_memory5[7] = 1'h0;
  end
  assign \port__data$212  = ends_sum_memory5[\port__addr$50 ];
  (* no_rw_check = 1 *)
  (* ram_style = "logic" *)
  reg [3:0] mac_2_queue_memory9 [7:0];
  initial begin
    mac_2_queue_memory9[0] = 4'h0;
    mac_2_queue_memory9[1] = 4'h0;
    mac_2_queue_memory9[2] = 4'h0;
    mac_2_queue_memory9[3] = 4'h0;
    mac_2_queue_memory9[4] = 4'h0;
    mac_2_queue_memory9[5] = 4'h0;
    mac_2_queue_memory9[6] = 4'h0;
    mac_2_queue_memory9[7] = 4'h0;
  end
  always @(posedge clk) begin
    if (\$signature__en$88 )
      mac_2_queue_memory9[\$signature__addr$94 ] <= \$signature__data$90 ;
  end
  reg [3:0] _1146_;
  always @(posedge clk) begin
    _1146_ <= mac_2_queue_memory9[\reader__addr$96 ];
  end
  assign mac_2_queue_read = _1146_;
  (* no_rw_check = 1 *)
  (* ram_style = "block" *)
  reg [1:0] mac_queue_memory2 [31:0];
  initial begin
    mac_queue_memory2[0] = 2'h0;
    mac_queue_memory2[1] = 2'h0;
    mac_queue_memory2[2] = 2'h0;
    mac_queue_memory2[3] = 2'h0;
    mac_queue_memory2[4] = 2'h0;
    mac_queue_memory2[5] = 2'h0;
    mac_queue_memory2[6] = 2'h0;
    mac_queue_memory2[7] = 2'h0;
    mac_queue_memory2[8] = 2'h0;
    mac_queue_memory2[9] = 2'h0;
    mac_queue_memory2[10] = 2'h0;
    mac_queue_memory2[11] = 2'h0;
    mac_queue_memory2[12] = 2'h0;
    mac_queue_memory2[13] = 2'h0;
    mac_queue_memory2[14] = 2'h0;
    mac_queue_memory2[15] = 2'h0;
    mac_queue_memory2[16] = 2'h0;
    mac_queue_memory2[17] = 2'h0;
    mac_queue_memory2[18] = 2'h0;
    mac_queue_memory2[19] = 2'h0;
    mac_queue_memory2[20] = 2'h0;
    mac_queue_memory2[21] = 2'h0;
    mac_queue_memory2[22] = 2'h0;
    mac_queue_memory2[23] = 2'h0;
    mac_queue_memory2[24] = 2'h0;
    mac_queue_memory2[25] = 2'h0;
    mac_queue_memory2[26] = 2'h0;
    mac_queue_memory2[27] = 2'h0;
    mac_queue_memory2[28] = 2'h0;
    mac_queue_memory2[29] = 2'h0;
    mac_queue_memory2[30] = 2'h0;
    mac_queue_memory2[31] = 2'h0;
  end
  always @(posedge clk) begin
    if (\$signature__en )
      mac_queue_memory2[\$signature__addr ] <= \$signature__data ;
  end
  reg [1:0] _1147_;
  always @(posedge clk) begin
    _1147_ <= mac_queue_memory2[reader__addr];
  end
  assign mac_queue_read = _1147_;
  (* no_rw_check = 1 *)
  (* ram_style = "block" *)
  reg [5:0] outputs_queue_memory16 [15:0];
  initial begin
    outputs_queue_memory16[0] = 6'h00;
    outputs_queue_memory16[1] = 6'h00;
    outputs_queue_memory16[2] = 6'h00;
    outputs_queue_memory16[3] = 6'h00;
    outputs_queue_memory16[4] = 6'h00;
    outputs_queue_memory16[5] = 6'h00;
    outputs_queue_memory16[6] = 6'h00;
    outputs_queue_memory16[7] = 6'h00;
    outputs_queue_memory16[8] = 6'h00;
    outputs_queue_memory16[9] = 6'h00;
    outputs_queue_memory16[10] = 6'h00;
    outputs_queue_memory16[11] = 6'h00;
    outputs_queue_memory16[12] = 6'h00;
    outputs_queue_memory16[13] = 6'h00;
    outputs_queue_memory16[14] = 6'h00;
    outputs_queue_memory16[15] = 6'h00;
  end
  always @(posedge clk) begin
    if (\$signature__en$146 )
      outputs_queue_memory16[\$signature__addr$152 ] <= \$signature__data$148 ;
  end
  reg [5:0] _1148_;
  always @(posedge clk) begin
    _1148_ <= outputs_queue_memory16[\reader__addr$154 ];
  end
  assign outputs_queue_read = _1148_;
  (* rom_style = "logic" *)
  reg [0:0] row_step_memory13 [3:0];
  initial begin
    row_step_memory13[0] = 1'h0;
    row_step_memory13[1] = 1'h1;
    row_step_memory13[2] = 1'h1;
    row_step_memory13[3] = 1'h0;
  end
  assign \port__data$271  = row_step_memory13[\port__addr$111 ];
  (* rom_style = "logic" *)
  reg [0:0] row_step_memory6 [7:0];
  initial begin
    row_step_memory6[0] = 1'h0;
    row_step_memory6[1] = 1'h0;
    row_step_memory6[2] = 1'h1;
    row_step_memory6[3] = 1'h1;
    row_step_memory6[4] = 1'h0;
    row_step_memory6[5] = 1'h0;
    row_step_memory6[6] = 1'h0;
    row_step_memory6[7] = 1'h0;
  end
  assign \port__data$222  = row_step_memory6[\port__addr$50 ];
  (* rom_style = "logic" *)
  reg [3:0] source_step_memory1 [7:0];
  initial begin
    source_step_memory1[0] = 4'h1;
    source_step_memory1[1] = 4'h5;
    source_step_memory1[2] = 4'h9;
    source_step_memory1[3] = 4'ha;
    source_step_memory1[4] = 4'h0;
    source_step_memory1[5] = 4'h0;
    source_step_memory1[6] = 4'h0;
    source_step_memory1[7] = 4'h0;
  end
  assign port__data = source_step_memory1[port__addr];
  (* rom_style = "logic" *)
  reg [1:0] source_step_memory15 [3:0];
  initial begin
    source_step_memory15[0] = 2'h2;
    source_step_memory15[1] = 2'h1;
    source_step_memory15[2] = 2'h0;
    source_step_memory15[3] = 2'h0;
  end
  assign \port__data$290  = source_step_memory15[\port__addr$142 ];
  (* rom_style = "logic" *)
  reg [1:0] source_step_memory8 [3:0];
  initial begin
    source_step_memory8[0] = 2'h1;
    source_step_memory8[1] = 2'h3;
    source_step_memory8[2] = 2'h1;
    source_step_memory8[3] = 2'h0;
  end
  assign \port__data$242  = source_step_memory8[\port__addr$84 ];
  (* rom_style = "logic" *)
  reg [0:0] target_step_memory14 [3:0];
  initial begin
    target_step_memory14[0] = 1'h0;
    target_step_memory14[1] = 1'h1;
    target_step_memory14[2] = 1'h1;
    target_step_memory14[3] = 1'h0;
  end
  assign \port__data$276  = target_step_memory14[\port__addr$120 ];
  (* rom_style = "logic" *)
  reg [0:0] target_step_memory17 [3:0];
  initial begin
    target_step_memory17[0] = 1'h1;
    target_step_memory17[1] = 1'h1;
    target_step_memory17[2] = 1'h0;
    target_step_memory17[3] = 1'h0;
  end
  assign \port__data$311  = target_step_memory17[\port__addr$158 ];
  (* rom_style = "logic" *)
  reg [0:0] target_step_memory7 [7:0];
  initial begin
    target_step_memory7[0] = 1'h0;
    target_step_memory7[1] = 1'h0;
    target_step_memory7[2] = 1'h1;
    target_step_memory7[3] = 1'h1;
    target_step_memory7[4] = 1'h0;
    target_step_memory7[5] = 1'h0;
    target_step_memory7[6] = 1'h0;
    target_step_memory7[7] = 1'h0;
  end
  assign \port__data$227  = target_step_memory7[\port__addr$59 ];
  (* rom_style = "logic" *)
  reg [0:0] weight_step_memory10 [3:0];
  initial begin
    weight_step_memory10[0] = 1'h1;
    weight_step_memory10[1] = 1'h1;
    weight_step_memory10[2] = 1'h1;
    weight_step_memory10[3] = 1'h0;
  end
  assign \port__data$250  = weight_step_memory10[\port__addr$98 ];
  (* rom_style = "logic" *)
  reg [0:0] weight_step_memory3 [7:0];
  initial begin
    weight_step_memory3[0] = 1'h1;
    weight_step_memory3[1] = 1'h1;
    weight_step_memory3[2] = 1'h1;
    weight_step_memory3[3] = 1'h1;
    weight_step_memory3[4] = 1'h0;
    weight_step_memory3[5] = 1'h0;
    weight_step_memory3[6] = 1'h0;
    weight_step_memory3[7] = 1'h0;
  end
  assign \port__data$201  = weight_step_memory3[\port__addr$37 ];
  (* rom_style = "logic" *)
  reg [1:0] weights_memory11 [3:0];
  initial begin
    weights_memory11[0] = 2'h1;
    weights_memory11[1] = 2'h2;
    weights_memory11[2] = 2'h2;
    weights_memory11[3] = 2'h1;
  end
  assign \port__data$254  = weights_memory11[\port__addr$102 ];
  (* rom_style = "logic" *)
  reg [1:0] weights_memory4 [7:0];
  initial begin
    weights_memory4[0] = 2'h1;
    weights_memory4[1] = 2'h2;
    weights_memory4[2] = 2'h0;
    weights_memory4[3] = 2'h1;
    weights_memory4[4] = 2'h1;
    weights_memory4[5] = 2'h0;
    weights_memory4[6] = 2'h3;
    weights_memory4[7] = 2'h1;
  end
  assign \port__data$205  = weights_memory4[\port__addr$41 ];
  always @(posedge clk)
    \launched$321  <= _0286_;
  always @(posedge clk)
    \running$135  <= _0287_;
  always @(posedge clk)
    wait_left <= _0288_;
  always @(posedge clk)
    under_way <= _0290_;
  always @(posedge clk)
    y0 <= _0163_;
  always @(posedge clk)
    y1 <= _0166_;
  always @(posedge clk)
    y2 <= _0170_;
  always @(posedge clk)
    y3 <= _0173_;
  always @(posedge clk)
    y4 <= _0176_;
  always @(posedge clk)
    y5 <= _0180_;
  always @(posedge clk)
    y6 <= _0183_;
  always @(posedge clk)
    y7 <= _0186_;
  always @(posedge clk)
    y8 <= _0190_;
  always @(posedge clk)
    y9 <= _0193_;
  always @(posedge clk)
    ended <= _0291_;
  always @(posedge clk)
    held <= _0292_;
  always @(posedge clk)
    result1 <= _0199_;
  always @(posedge clk)
    y <= _0203_;
  assign takes = x_valid & x_ready;
  assign gives = y_valid & y_ready;
  assign _0000_ = input_index == 4'hb;
  assign sent = sending & _0000_;
  assign _0111_ = ~ running;
  assign _0222_ = & 1'h1;
  assign loop0_moves = _0111_ | _0222_;
  assign _0296_ = ~ running;
  assign loop0_reloads = _0296_ | loop0_end;
  assign _0307_ = ~ running;
  assign _0318_ = & { loop0_end, 1'h1 };
  assign loop1_moves = _0307_ | _0318_;
  assign _0329_ = ~ running;
  assign loop1_reloads = _0329_ | loop1_end;
  assign _0340_ = ~ running;
  assign _0351_ = & { loop1_end, loop0_end, 1'h1 };
  assign loop2_moves = _0340_ | _0351_;
  assign _0001_ = ~ running;
  assign loop2_reloads = _0001_ | loop2_end;
  assign _0012_ = ~ running;
  assign _0023_ = & { loop2_end, loop1_end, loop0_end, 1'h1 };
  assign loop3_moves = _0012_ | _0023_;
  assign _0034_ = ~ running;
  assign loop3_reloads = _0034_ | loop3_end;
  assign last_tap = & { loop3_end, loop2_end, loop1_end, loop0_end, running };
  assign lane0_row0 = lane0_weight[0] ? lane_operand : 2'h0;
  assign lane0_row2 = lane0_weight[2] ? lane_negated : 3'h0;
  assign captures = ends_sum_value & valid_7;
  assign _0045_ = ~ 1'h1;
  assign scratch_enable = write_enable & _0045_;
  assign output_enable = write_enable & 1'h1;
  assign _0056_ = advance & 1'h1;
  assign _0067_ = ~ 1'h0;
  assign stops = _0056_ & _0067_;
  assign mac_done = stops & 1'h1;
  assign _0078_ = ~ \running$74 ;
  assign _0089_ = & 1'h1;
  assign \loop0_moves$73  = _0078_ | _0089_;
  assign _0100_ = ~ \running$74 ;
  assign \loop0_reloads$75  = _0100_ | \loop0_end$76 ;
  assign _0112_ = ~ \running$74 ;
  assign _0123_ = & { \loop0_end$76 , 1'h1 };
  assign \loop1_moves$77  = _0112_ | _0123_;
  assign _0134_ = ~ \running$74 ;
  assign \loop1_reloads$78  = _0134_ | \loop1_end$79 ;
  assign _0145_ = ~ \running$74 ;
  assign _0156_ = & { \loop1_end$79 , \loop0_end$76 , 1'h1 };
  assign \loop2_moves$80  = _0145_ | _0156_;
  assign _0167_ = ~ \running$74 ;
  assign \loop2_reloads$81  = _0167_ | \loop2_end$82 ;
  assign \last_tap$83  = & { \loop2_end$82 , \loop1_end$79 , \loop0_end$76 , \running$74  };
  assign \lane0_row0$106  = \lane0_weight$107 [0] ? \lane_operand$108  : 4'h0;
  assign \lane0_row2$109  = \lane0_weight$107 [2] ? \lane_negated$110  : 5'h00;
  assign \captures$115  = \ends_sum_value$113  & \valid_7$116 ;
  assign _0178_ = ~ 1'h1;
  assign \scratch_enable$124  = \write_enable$125  & _0178_;
  assign \output_enable$130  = \write_enable$125  & 1'h1;
  assign _0189_ = \advance$132  & 1'h1;
  assign _0200_ = ~ 1'h0;
  assign \stops$131  = _0189_ & _0200_;
  assign mac_2_done = \stops$131  & 1'h1;
  assign _0211_ = ~ \running$135 ;
  assign _0223_ = & 1'h1;
  assign \loop0_moves$134  = _0211_ | _0223_;
  assign _0234_ = ~ \running$135 ;
  assign \loop0_reloads$136  = _0234_ | \loop0_end$137 ;
  assign _0245_ = ~ \running$135 ;
  assign _0256_ = & { \loop0_end$137 , 1'h1 };
  assign \loop1_moves$138  = _0245_ | _0256_;
  assign _0267_ = ~ \running$135 ;
  assign \loop1_reloads$139  = _0267_ | \loop1_end$140 ;
  assign \last_tap$141  = & { \loop1_end$140 , \loop0_end$137 , \running$135  };
  assign \captures$156  = 1'h1 & valid_5;
  assign _0278_ = ~ 1'h1;
  assign \scratch_enable$162  = \write_enable$163  & _0278_;
  assign \output_enable$168  = \write_enable$163  & 1'h1;
  assign _0289_ = \advance$170  & 1'h1;
  assign _0293_ = ~ 1'h0;
  assign \stops$169  = _0289_ & _0293_;
  assign outputs_done = \stops$169  & 1'h1;
  assign _0294_ = wait_left == 1'h0;
  assign _0295_ = under_way != 2'h2;
  assign x_ready = _0294_ & _0295_;
  assign _0297_ = 1'h1 + gives;
  assign result1_free = held <= _0297_;
  assign _0298_ = 1'h0 + gives;
  assign result0_free = held <= _0298_;
  assign y_valid = held != 1'h0;
  assign _0299_ = input_index + 1'h1;
  assign _0300_ = sending ? _0299_ : 5'h00;
  assign _0301_ = ~ sent;
  assign _0302_ = sending ? _0301_ : takes;
  assign _0303_ = takes ? x : { 2'h0, input_queue[23:2] };
  assign _0304_ = start_left == 1'h0;
  assign _0305_ = start_left - 1'h1;
  assign _0306_ = _0304_ ? 7'h00 : _0305_;
  assign _0308_ = start ? 7'h20 : _0306_;
  assign _0309_ = start_left == 1'h1;
  assign _0310_ = \start_left$186  == 1'h0;
  assign _0311_ = \start_left$186  - 1'h1;
  assign _0312_ = _0310_ ? 6'h00 : _0311_;
  assign _0313_ = \start$185  ? 6'h17 : _0312_;
  assign _0314_ = \start_left$186  == 1'h1;
  assign _0315_ = loop0_left - 1'h1;
  assign _0316_ = loop0_reloads ? 2'h1 : _0315_;
  assign _0317_ = loop0_moves ? _0316_ : { 1'h0, loop0_left };
  assign _0319_ = loop0_left == 1'h1;
  assign _0320_ = loop0_reloads ? 1'h0 : _0319_;
  assign _0321_ = loop0_moves ? _0320_ : loop0_end;
  assign _0322_ = loop1_left - 1'h1;
  assign _0323_ = loop1_reloads ? 2'h1 : _0322_;
  assign _0324_ = loop1_moves ? _0323_ : { 1'h0, loop1_left };
  assign _0325_ = loop1_left == 1'h1;
  assign _0326_ = loop1_reloads ? 1'h0 : _0325_;
  assign _0327_ = loop1_moves ? _0326_ : loop1_end;
  assign _0328_ = loop2_left - 1'h1;
  assign _0330_ = loop2_reloads ? 2'h1 : _0328_;
  assign _0331_ = loop2_moves ? _0330_ : { 1'h0, loop2_left };
  assign _0332_ = loop2_left == 1'h1;
  assign _0333_ = loop2_reloads ? 1'h0 : _0332_;
  assign _0334_ = loop2_moves ? _0333_ : loop2_end;
  assign _0335_ = loop3_left - 1'h1;
  assign _0336_ = loop3_reloads ? 4'h4 : _0335_;
  assign _0337_ = loop3_moves ? _0336_ : { 1'h0, loop3_left };
  assign _0338_ = loop3_left == 1'h1;
  assign _0339_ = loop3_reloads ? 1'h0 : _0338_;
  assign _0341_ = loop3_moves ? _0339_ : loop3_end;
  assign _0342_ = ~ running;
  assign _0343_ = ~ loop0_end;
  assign _0344_ = ~ loop1_end;
  assign _0345_ = ~ loop2_end;
  assign _0346_ = ~ loop3_end;
  assign _0347_ = _0346_ ? 3'h3 : 3'h4;
  assign _0348_ = _0345_ ? 3'h2 : _0347_;
  assign _0349_ = _0344_ ? 3'h1 : _0348_;
  assign _0350_ = _0343_ ? 3'h0 : _0349_;
  assign _0352_ = _0342_ ? 3'h4 : _0350_;
  assign _0353_ = $signed(source) + $signed(source_step);
  assign _0354_ = valid_1 ? _0353_ : { source_step[3], source_step[3], source_step };
  assign _0355_ = mac_queue_head_base + 4'hc;
  assign _0356_ = start ? _0355_ : { 1'h0, mac_queue_head_base };
  assign _0357_ = mac_queue_tail_base + 4'hc;
  assign _0358_ = mac_done ? _0357_ : { 1'h0, mac_queue_tail_base };
  assign _0359_ = mac_queue_head_base + input_index;
  assign _0360_ = mac_queue_tail_base + source[3:0];
  assign _0361_ = \port__addr$41  + weight_step;
  assign _0002_ = valid_3 ? _0361_ : { 3'h0, weight_step };
  assign _0003_ = - mac_operand;
  assign _0004_ = lane0_row0[1] + lane_operand;
  assign _0005_ = lane0_weight[1] ? _0004_ : { 2'h0, lane0_row0[1] };
  assign _0006_ = $signed({ 1'h0, lane0_term0 }) + $signed({ lane0_term2, 2'h0 });
  assign _0007_ = $signed({ 1'h0, lane0_total }) + $signed(lane0_sum2);
  assign _0008_ = ends_sum_2 ? { lane0_sum2[4], lane0_sum2 } : _0007_;
  assign _0009_ = row + row_step_value;
  assign _0010_ = valid_7 ? _0009_ : { 1'h0, row_step_value };
  assign _0011_ = captures_2 ? 1'h1 : 1'h0;
  assign _0013_ = target + target_step;
  assign _0014_ = valid_9 ? _0013_ : { 4'h0, target_step };
  assign _0015_ = target_1 <= 4'h9;
  assign _0016_ = pending_lanes & _0015_;
  assign _0017_ = flush_left - 1'h1;
  assign _0018_ = flushing ? _0017_ : 5'h0a;
  assign _0019_ = flush_left != 1'h0;
  assign _0020_ = flushing ? _0019_ : last_tap;
  assign _0021_ = flush_left == 1'h0;
  assign _0022_ = flushing & _0021_;
  assign _0024_ = advance ? 1'h0 : pass_counter;
  assign _0025_ = ~ start;
  assign _0026_ = idle ? _0025_ : stops;
  assign _0027_ = ~ stops;
  assign _0028_ = advance & _0027_;
  assign _0029_ = idle ? start : _0028_;
  assign _0030_ = ~ last_tap;
  assign _0031_ = running ? _0030_ : launched;
  assign _0032_ = \loop0_left$238  - 1'h1;
  assign _0033_ = \loop0_reloads$75  ? 2'h1 : _0032_;
  assign _0035_ = \loop0_moves$73  ? _0033_ : { 1'h0, \loop0_left$238  };
  assign _0036_ = \loop0_left$238  == 1'h1;
  assign _0037_ = \loop0_reloads$75  ? 1'h0 : _0036_;
  assign _0038_ = \loop0_moves$73  ? _0037_ : \loop0_end$76 ;
  assign _0039_ = \loop1_left$239  - 1'h1;
  assign _0040_ = \loop1_reloads$78  ? 2'h1 : _0039_;
  assign _0041_ = \loop1_moves$77  ? _0040_ : { 1'h0, \loop1_left$239  };
  assign _0042_ = \loop1_left$239  == 1'h1;
  assign _0043_ = \loop1_reloads$78  ? 1'h0 : _0042_;
  assign _0044_ = \loop1_moves$77  ? _0043_ : \loop1_end$79 ;
  assign _0046_ = \loop2_left$240  - 1'h1;
  assign _0047_ = \loop2_reloads$81  ? 4'h4 : _0046_;
  assign _0048_ = \loop2_moves$80  ? _0047_ : { 1'h0, \loop2_left$240  };
  assign _0049_ = \loop2_left$240  == 1'h1;
  assign _0050_ = \loop2_reloads$81  ? 1'h0 : _0049_;
  assign _0051_ = \loop2_moves$80  ? _0050_ : \loop2_end$82 ;
  assign _0052_ = ~ \running$74 ;
  assign _0053_ = ~ \loop0_end$76 ;
  assign _0054_ = ~ \loop1_end$79 ;
  assign _0055_ = ~ \loop2_end$82 ;
  assign _0057_ = _0055_ ? 2'h2 : 2'h3;
  assign _0058_ = _0054_ ? 2'h1 : _0057_;
  assign _0059_ = _0053_ ? 2'h0 : _0058_;
  assign _0060_ = _0052_ ? 2'h3 : _0059_;
  assign _0061_ = $signed(\source$244 ) + $signed(\source_step$87 );
  assign _0062_ = \valid_1$243  ? _0061_ : { \source_step$87 [1], \source_step$87 [1], \source_step$87 [1], \source_step$87 [1], \source_step$87  };
  assign _0063_ = stops & 1'h1;
  assign _0064_ = mac_2_queue_head_base + 2'h2;
  assign _0065_ = _0063_ ? _0064_ : { 1'h0, mac_2_queue_head_base };
  assign _0066_ = mac_2_queue_tail_base + 2'h2;
  assign _0068_ = mac_2_done ? _0066_ : { 1'h0, mac_2_queue_tail_base };
  assign _0069_ = mac_2_queue_head_base + write_address;
  assign _0070_ = mac_2_queue_tail_base + \source$244 [3:0];
  assign _0071_ = \port__addr$102  + \weight_step$101 ;
  assign _0072_ = \valid_3$252  ? _0071_ : { 2'h0, \weight_step$101  };
  assign _0073_ = - mac_2_operand;
  assign _0074_ = \lane0_row0$106 [3:1] + \lane_operand$108 ;
  assign _0075_ = \lane0_weight$107 [1] ? _0074_ : { 2'h0, \lane0_row0$106 [3:1] };
  assign _0076_ = $signed({ 1'h0, \lane0_term0$255  }) + $signed({ \lane0_term2$256 , 2'h0 });
  assign _0077_ = $signed({ 1'h0, \lane0_total$269  }) + $signed(\lane0_sum2$257 );
  assign _0079_ = \ends_sum_2$266  ? { \lane0_sum2$257 [6], \lane0_sum2$257  } : _0077_;
  assign _0080_ = \row$272  + \row_step_value$118 ;
  assign _0081_ = \valid_7$116  ? _0080_ : { 1'h0, \row_step_value$118  };
  assign _0082_ = \captures_2$268  ? 1'h1 : 1'h0;
  assign _0083_ = \target$279  + \target_step$123 ;
  assign _0084_ = \valid_9$278  ? _0083_ : { 4'h0, \target_step$123  };
  assign _0085_ = \target_1$280  <= 4'h9;
  assign _0086_ = \pending_lanes$274  & _0085_;
  assign _0087_ = \flush_left$281  - 1'h1;
  assign _0088_ = \flushing$282  ? _0087_ : 5'h0a;
  assign _0090_ = \flush_left$281  != 1'h0;
  assign _0091_ = \flushing$282  ? _0090_ : \last_tap$83 ;
  assign _0092_ = \flush_left$281  == 1'h0;
  assign _0093_ = \flushing$282  & _0092_;
  assign _0094_ = \advance$132  ? 1'h0 : \pass_counter$283 ;
  assign _0095_ = ~ \start$185 ;
  assign _0096_ = \idle$284  ? _0095_ : \stops$131 ;
  assign _0097_ = ~ \stops$131 ;
  assign _0098_ = \advance$132  & _0097_;
  assign _0099_ = \idle$284  ? \start$185  : _0098_;
  assign _0101_ = ~ \last_tap$83 ;
  assign _0102_ = \running$74  ? _0101_ : \launched$286 ;
  assign _0103_ = \loop0_left$287  - 1'h1;
  assign _0104_ = \loop0_reloads$136  ? 4'h4 : _0103_;
  assign _0105_ = \loop0_moves$134  ? _0104_ : { 1'h0, \loop0_left$287  };
  assign _0106_ = \loop0_left$287  == 1'h1;
  assign _0107_ = \loop0_reloads$136  ? 1'h0 : _0106_;
  assign _0108_ = \loop0_moves$134  ? _0107_ : \loop0_end$137 ;
  assign _0109_ = \loop1_left$288  - 1'h1;
  assign _0110_ = \loop1_reloads$139  ? 2'h1 : _0109_;
  assign _0113_ = \loop1_moves$138  ? _0110_ : { 1'h0, \loop1_left$288  };
  assign _0114_ = \loop1_left$288  == 1'h1;
  assign _0115_ = \loop1_reloads$139  ? 1'h0 : _0114_;
  assign _0116_ = \loop1_moves$138  ? _0115_ : \loop1_end$140 ;
  assign _0117_ = ~ \running$135 ;
  assign _0118_ = ~ \loop0_end$137 ;
  assign _0119_ = ~ \loop1_end$140 ;
  assign _0120_ = _0119_ ? 2'h1 : 2'h2;
  assign _0121_ = _0118_ ? 2'h0 : _0120_;
  assign _0122_ = _0117_ ? 2'h2 : _0121_;
  assign _0124_ = $signed(\source$292 ) + $signed({ \source_step$145 [0], 1'h0, \source_step$145  });
  assign _0125_ = \valid_1$291  ? _0124_ : { \source_step$145 [0], \source_step$145 [0], \source_step$145 [0], 1'h0, \source_step$145  };
  assign _0126_ = \stops$131  & 1'h1;
  assign _0127_ = outputs_queue_head_base + 4'ha;
  assign _0128_ = _0126_ ? _0127_ : { 1'h0, outputs_queue_head_base };
  assign _0129_ = outputs_queue_tail_base + 4'ha;
  assign _0130_ = outputs_done ? _0129_ : { 1'h0, outputs_queue_tail_base };
  assign _0131_ = outputs_queue_head_base + \write_address$127 ;
  assign _0132_ = outputs_queue_tail_base + \source$292 [3:0];
  assign _0133_ = \captures_2$308  ? 1'h1 : 1'h0;
  assign _0135_ = \target$314  + \target_step$161 ;
  assign _0136_ = \valid_7$313  ? _0135_ : { 4'h0, \target_step$161  };
  assign _0137_ = \target_1$315  <= 4'h9;
  assign _0138_ = \pending_lanes$309  & _0137_;
  assign _0139_ = \flush_left$316  - 1'h1;
  assign _0140_ = \flushing$317  ? _0139_ : 5'h08;
  assign _0141_ = \flush_left$316  != 1'h0;
  assign _0142_ = \flushing$317  ? _0141_ : \last_tap$141 ;
  assign _0143_ = \flush_left$316  == 1'h0;
  assign _0144_ = \flushing$317  & _0143_;
  assign _0146_ = \advance$170  ? 1'h0 : \pass_counter$318 ;
  assign _0147_ = ~ \start$187 ;
  assign _0148_ = \idle$319  ? _0147_ : \stops$169 ;
  assign _0149_ = ~ \stops$169 ;
  assign _0150_ = \advance$170  & _0149_;
  assign _0151_ = \idle$319  ? \start$187  : _0150_;
  assign _0152_ = ~ \last_tap$141 ;
  assign _0153_ = \running$135  ? _0152_ : \launched$321 ;
  assign _0154_ = wait_left == 1'h0;
  assign _0155_ = wait_left - 1'h1;
  assign _0157_ = _0154_ ? 7'h00 : _0155_;
  assign _0158_ = takes ? 7'h36 : _0157_;
  assign _0159_ = under_way + takes;
  assign _0160_ = _0159_ - gives;
  assign _0161_ = \write_address$165  == 1'h0;
  assign _0162_ = \output_enable$168  & _0161_;
  assign _0163_ = _0162_ ? \write_value$167  : y0;
  assign _0164_ = \write_address$165  == 1'h1;
  assign _0165_ = \output_enable$168  & _0164_;
  assign _0166_ = _0165_ ? \write_value$167  : y1;
  assign _0168_ = \write_address$165  == 2'h2;
  assign _0169_ = \output_enable$168  & _0168_;
  assign _0170_ = _0169_ ? \write_value$167  : y2;
  assign _0171_ = \write_address$165  == 2'h3;
  assign _0172_ = \output_enable$168  & _0171_;
  assign _0173_ = _0172_ ? \write_value$167  : y3;
  assign _0174_ = \write_address$165  == 3'h4;
  assign _0175_ = \output_enable$168  & _0174_;
  assign _0176_ = _0175_ ? \write_value$167  : y4;
  assign _0177_ = \write_address$165  == 3'h5;
  assign _0179_ = \output_enable$168  & _0177_;
  assign _0180_ = _0179_ ? \write_value$167  : y5;
  assign _0181_ = \write_address$165  == 3'h6;
  assign _0182_ = \output_enable$168  & _0181_;
  assign _0183_ = _0182_ ? \write_value$167  : y6;
  assign _0184_ = \write_address$165  == 3'h7;
  assign _0185_ = \output_enable$168  & _0184_;
  assign _0186_ = _0185_ ? \write_value$167  : y7;
  assign _0187_ = \write_address$165  == 4'h8;
  assign _0188_ = \output_enable$168  & _0187_;
  assign _0190_ = _0188_ ? \write_value$167  : y8;
  assign _0191_ = \write_address$165  == 4'h9;
  assign _0192_ = \output_enable$168  & _0191_;
  assign _0193_ = _0192_ ? \write_value$167  : y9;
  assign _0194_ = \stops$169  & 1'h1;
  assign _0195_ = held + ended;
  assign _0196_ = _0195_ - gives;
  assign _0197_ = result1_free | gives;
  assign _0198_ = result1_free ? { y9, y8, y7, y6, y5, y4, y3, y2, y1, y0 } : { y9, y8, y7, y6, y5, y4, y3, y2, y1, y0 };
  assign _0199_ = _0197_ ? _0198_ : result1;
  assign _0201_ = result0_free | gives;
  assign _0202_ = result0_free ? { y9, y8, y7, y6, y5, y4, y3, y2, y1, y0 } : result1;
  assign _0203_ = _0201_ ? _0202_ : y;
  always @(posedge clk)
    input_index <= _0300_[3:0];
  always @(posedge clk)
    sending <= _0204_;
  always @(posedge clk)
    input_queue <= _0303_;
  always @(posedge clk)
    start <= _0205_;
  always @(posedge clk)
    start_left <= _0206_;
  always @(posedge clk)
    \start$185  <= _0207_;
  always @(posedge clk)
    \start_left$186  <= _0208_;
  always @(posedge clk)
    \start$187  <= _0209_;
  always @(posedge clk)
    loop0_left <= _0317_[0];
  always @(posedge clk)
    loop0_end <= _0321_;
  always @(posedge clk)
    loop1_left <= _0324_[0];
  always @(posedge clk)
    loop1_end <= _0327_;
  always @(posedge clk)
    loop2_left <= _0331_[0];
  always @(posedge clk)
    loop2_end <= _0334_;
  always @(posedge clk)
    loop3_left <= _0337_[2:0];
  always @(posedge clk)
    loop3_end <= _0341_;
  always @(posedge clk)
    port__addr <= _0352_;
  always @(posedge clk)
    valid <= _0210_;
  always @(posedge clk)
    source_step <= port__data;
  always @(posedge clk)
    valid_1 <= _0212_;
  always @(posedge clk)
    source <= _0354_[4:0];
  always @(posedge clk)
    mac_queue_head_base <= _0213_;
  always @(posedge clk)
    mac_queue_tail_base <= _0214_;
  always @(posedge clk)
    \$signature__addr  <= _0359_[4:0];
  always @(posedge clk)
    reader__addr <= _0360_[4:0];
  always @(posedge clk)
    \$signature__en  <= _0215_;
  always @(posedge clk)
    \$signature__data  <= input_queue[1:0];
  always @(posedge clk)
    mac_queue_word <= mac_queue_read;
  always @(posedge clk)
    mac_operand <= mac_queue_word;
  always @(posedge clk)
    moving_1 <= port__addr;
  always @(posedge clk)
    \port__addr$37  <= moving_1;
  always @(posedge clk)
    weight_step <= \port__data$201 ;
  always @(posedge clk)
    valid_2 <= _0216_;
  always @(posedge clk)
    valid_3 <= _0217_;
  always @(posedge clk)
    \port__addr$41  <= _0002_[2:0];
  always @(posedge clk)
    weights <= \port__data$205 ;
  always @(posedge clk)
    weights_1 <= weights;
  always @(posedge clk)
    lane_operand <= mac_operand;
  always @(posedge clk)
    lane0_weight <= { 1'h0, weights_1 };
  always @(posedge clk)
    lane_negated <= _0003_;
  always @(posedge clk)
    lane0_term0 <= { _0005_, lane0_row0[0] };
  always @(posedge clk)
    lane0_term2 <= lane0_row2;
  always @(posedge clk)
    lane0_sum2 <= _0006_[4:0];
  always @(posedge clk)
    moving_3 <= \port__addr$37 ;
  always @(posedge clk)
    moving_4 <= moving_3;
  always @(posedge clk)
    moving_5 <= moving_4;
  always @(posedge clk)
    \port__addr$50  <= moving_5;
  always @(posedge clk)
    ends_sum_value <= \port__data$212 ;
  always @(posedge clk)
    valid_4 <= _0218_;
  always @(posedge clk)
    \valid_5$214  <= _0219_;
  always @(posedge clk)
    valid_6 <= _0220_;
  always @(posedge clk)
    valid_7 <= _0221_;
  always @(posedge clk)
    ends_sum_1 <= ends_sum_value;
  always @(posedge clk)
    ends_sum_2 <= ends_sum_1;
  always @(posedge clk)
    captures_1 <= _0224_;
  always @(posedge clk)
    captures_2 <= _0225_;
  always @(posedge clk)
    lane0_total <= _0008_[3:0];
  always @(posedge clk)
    lane0_held <= lane0_total;
  always @(posedge clk)
    row_step_value <= \port__data$222 ;
  always @(posedge clk)
    row <= _0010_[0];
  always @(posedge clk)
    row_1 <= row;
  always @(posedge clk)
    pending_lanes <= _0226_;
  always @(posedge clk)
    moving_7 <= \port__addr$50 ;
  always @(posedge clk)
    \port__addr$59  <= moving_7;
  always @(posedge clk)
    target_step <= \port__data$227 ;
  always @(posedge clk)
    valid_8 <= _0227_;
  always @(posedge clk)
    valid_9 <= _0228_;
  always @(posedge clk)
    target <= _0014_[3:0];
  always @(posedge clk)
    target_1 <= target;
  always @(posedge clk)
    write_enable <= _0229_;
  always @(posedge clk)
    write_address <= target_1;
  always @(posedge clk)
    write_value <= lane0_held;
  always @(posedge clk)
    flush_left <= _0018_[3:0];
  always @(posedge clk)
    flushing <= _0230_;
  always @(posedge clk)
    advance <= _0231_;
  always @(posedge clk)
    pass_counter <= _0232_;
  always @(posedge clk)
    idle <= _0233_;
  always @(posedge clk)
    launch <= _0235_;
  always @(posedge clk)
    launched <= _0236_;
  always @(posedge clk)
    running <= _0237_;
  always @(posedge clk)
    \loop0_left$238  <= _0035_[0];
  always @(posedge clk)
    \loop0_end$76  <= _0038_;
  always @(posedge clk)
    \loop1_left$239  <= _0041_[0];
  always @(posedge clk)
    \loop1_end$79  <= _0044_;
  always @(posedge clk)
    \loop2_left$240  <= _0048_[2:0];
  always @(posedge clk)
    \loop2_end$82  <= _0051_;
  always @(posedge clk)
    \port__addr$84  <= _0060_;
  always @(posedge clk)
    \valid$241  <= _0238_;
  always @(posedge clk)
    \source_step$87  <= \port__data$242 ;
  always @(posedge clk)
    \valid_1$243  <= _0239_;
  always @(posedge clk)
    \source$244  <= _0062_[4:0];
  always @(posedge clk)
    mac_2_queue_head_base <= _0240_;
  always @(posedge clk)
    mac_2_queue_tail_base <= _0241_;
  always @(posedge clk)
    \$signature__addr$94  <= _0069_[2:0];
  always @(posedge clk)
    \reader__addr$96  <= _0070_[2:0];
  always @(posedge clk)
    \$signature__en$88  <= _0242_;
  always @(posedge clk)
    \$signature__data$90  <= write_value;
  always @(posedge clk)
    mac_2_queue_word <= mac_2_queue_read;
  always @(posedge clk)
    mac_2_operand <= mac_2_queue_word;
  always @(posedge clk)
    \moving_1$249  <= \port__addr$84 ;
  always @(posedge clk)
    \port__addr$98  <= \moving_1$249 ;
  always @(posedge clk)
    \weight_step$101  <= \port__data$250 ;
  always @(posedge clk)
    \valid_2$251  <= _0243_;
  always @(posedge clk)
    \valid_3$252  <= _0244_;
  always @(posedge clk)
    \port__addr$102  <= _0072_[1:0];
  always @(posedge clk)
    \weights$253  <= \port__data$254 ;
  always @(posedge clk)
    \weights_1$105  <= \weights$253 ;
  always @(posedge clk)
    \lane_operand$108  <= mac_2_operand;
  always @(posedge clk)
    \lane0_weight$107  <= { 1'h0, \weights_1$105  };
  always @(posedge clk)
    \lane_negated$110  <= _0073_;
  always @(posedge clk)
    \lane0_term0$255  <= { _0075_, \lane0_row0$106 [0] };
  always @(posedge clk)
    \lane0_term2$256  <= \lane0_row2$109 ;
  always @(posedge clk)
    \lane0_sum2$257  <= _0076_[6:0];
  always @(posedge clk)
    \moving_3$258  <= \port__addr$98 ;
  always @(posedge clk)
    \moving_4$259  <= \moving_3$258 ;
  always @(posedge clk)
    \moving_5$260  <= \moving_4$259 ;
  always @(posedge clk)
    \port__addr$111  <= \moving_5$260 ;
  always @(posedge clk)
    \ends_sum_value$113  <= \port__data$261 ;
  always @(posedge clk)
    \valid_4$262  <= _0246_;
  always @(posedge clk)
    \valid_5$263  <= _0247_;
  always @(posedge clk)
    \valid_6$264  <= _0248_;
  always @(posedge clk)
    \valid_7$116  <= _0249_;
  always @(posedge clk)
    \ends_sum_1$265  <= \ends_sum_value$113 ;
  always @(posedge clk)
    \ends_sum_2$266  <= \ends_sum_1$265 ;
  always @(posedge clk)
    \captures_1$267  <= _0250_;
  always @(posedge clk)
    \captures_2$268  <= _0251_;
  always @(posedge clk)
    \lane0_total$269  <= _0079_[5:0];
  always @(posedge clk)
    \lane0_held$270  <= \lane0_total$269 ;
  always @(posedge clk)
    \row_step_value$118  <= \port__data$271 ;
  always @(posedge clk)
    \row$272  <= _0081_[0];
  always @(posedge clk)
    \row_1$273  <= \row$272 ;
  always @(posedge clk)
    \pending_lanes$274  <= _0252_;
  always @(posedge clk)
    \moving_7$275  <= \port__addr$111 ;
  always @(posedge clk)
    \port__addr$120  <= \moving_7$275 ;
  always @(posedge clk)
    \target_step$123  <= \port__data$276 ;
  always @(posedge clk)
    \valid_8$277  <= _0253_;
  always @(posedge clk)
    \valid_9$278  <= _0254_;
  always @(posedge clk)
    \target$279  <= _0084_[3:0];
  always @(posedge clk)
    \target_1$280  <= \target$279 ;
  always @(posedge clk)
    \write_enable$125  <= _0255_;
  always @(posedge clk)
    \write_address$127  <= \target_1$280 ;
  always @(posedge clk)
    \write_value$129  <= \lane0_held$270 ;
  always @(posedge clk)
    \flush_left$281  <= _0088_[3:0];
  always @(posedge clk)
    \flushing$282  <= _0257_;
  always @(posedge clk)
    \advance$132  <= _0258_;
  always @(posedge clk)
    \pass_counter$283  <= _0259_;
  always @(posedge clk)
    \idle$284  <= _0260_;
  always @(posedge clk)
    \launch$285  <= _0261_;
  always @(posedge clk)
    \launched$286  <= _0262_;
  always @(posedge clk)
    \running$74  <= _0263_;
  always @(posedge clk)
    \loop0_left$287  <= _0105_[2:0];
  always @(posedge clk)
    \loop0_end$137  <= _0108_;
  always @(posedge clk)
    \loop1_left$288  <= _0113_[0];
  always @(posedge clk)
    \loop1_end$140  <= _0116_;
  always @(posedge clk)
    \port__addr$142  <= _0122_;
  always @(posedge clk)
    \valid$289  <= _0264_;
  always @(posedge clk)
    \source_step$145  <= \port__data$290 ;
  always @(posedge clk)
    \valid_1$291  <= _0265_;
  always @(posedge clk)
    \source$292  <= _0125_[4:0];
  always @(posedge clk)
    outputs_queue_head_base <= _0266_;
  always @(posedge clk)
    outputs_queue_tail_base <= _0268_;
  always @(posedge clk)
    \$signature__addr$152  <= _0131_[3:0];
  always @(posedge clk)
    \reader__addr$154  <= _0132_[3:0];
  always @(posedge clk)
    \$signature__en$146  <= _0269_;
  always @(posedge clk)
    \$signature__data$148  <= \write_value$129 ;
  always @(posedge clk)
    outputs_queue_word <= outputs_queue_read;
  always @(posedge clk)
    outputs_operand <= outputs_queue_word;
  always @(posedge clk)
    \moving_1$297  <= \port__addr$142 ;
  always @(posedge clk)
    \moving_2$298  <= \moving_1$297 ;
  always @(posedge clk)
    \moving_3$299  <= \moving_2$298 ;
  always @(posedge clk)
    \moving_4$300  <= \moving_3$299 ;
  always @(posedge clk)
    \valid_2$301  <= _0270_;
  always @(posedge clk)
    \valid_3$302  <= _0271_;
  always @(posedge clk)
    \valid_4$303  <= _0272_;
  always @(posedge clk)
    valid_5 <= _0273_;
  always @(posedge clk)
    operand_1 <= outputs_operand;
  always @(posedge clk)
    operand_2 <= operand_1;
  always @(posedge clk)
    scalar <= operand_2;
  always @(posedge clk)
    \captures_1$307  <= _0274_;
  always @(posedge clk)
    \captures_2$308  <= _0275_;
  always @(posedge clk)
    \pending_lanes$309  <= _0276_;
  always @(posedge clk)
    \moving_5$310  <= \moving_4$300 ;
  always @(posedge clk)
    \port__addr$158  <= \moving_5$310 ;
  always @(posedge clk)
    \target_step$161  <= \port__data$311 ;
  always @(posedge clk)
    \valid_6$312  <= _0277_;
  always @(posedge clk)
    \valid_7$313  <= _0279_;
  always @(posedge clk)
    \target$314  <= _0136_[3:0];
  always @(posedge clk)
    \target_1$315  <= \target$314 ;
  always @(posedge clk)
    \write_enable$163  <= _0280_;
  always @(posedge clk)
    \write_address$165  <= \target_1$315 ;
  always @(posedge clk)
    \write_value$167  <= scalar;
  always @(posedge clk)
    \flush_left$316  <= _0140_[3:0];
  always @(posedge clk)
    \flushing$317  <= _0281_;
  always @(posedge clk)
    \advance$170  <= _0282_;
  always @(posedge clk)
    \pass_counter$318  <= _0283_;
  always @(posedge clk)
    \idle$319  <= _0284_;
  always @(posedge clk)
    \launch$320  <= _0285_;
  assign _0433_ = _0444_ ? 2'h0 : _0196_[1:0];
  assign _0363_ = _0364_ ? 1'h0 : _0031_;
  assign _0365_ = _0366_ ? 1'h0 : launch;
  assign _0367_ = _0368_ ? 1'h0 : _0029_;
  assign _0369_ = _0370_ ? 1'h1 : _0026_;
  assign _0371_ = _0373_ ? 1'h0 : _0024_;
  assign _0383_ = _0394_ ? 1'h0 : \launch$320 ;
  assign _0374_ = _0375_ ? 1'h0 : _0022_;
  assign _0376_ = _0377_ ? 1'h0 : _0020_;
  assign _0378_ = _0379_ ? 1'h0 : _0016_;
  assign _0380_ = _0381_ ? 1'h0 : valid_8;
  assign _0382_ = _0384_ ? 1'h0 : valid_7;
  assign _0385_ = _0386_ ? 1'h0 : _0011_;
  assign _0387_ = _0388_ ? 1'h0 : captures_1;
  assign _0389_ = _0390_ ? 1'h0 : captures;
  assign _0391_ = _0392_ ? 1'h0 : valid_6;
  assign _0393_ = _0395_ ? 1'h0 : \valid_5$214 ;
  assign _0405_ = _0416_ ? 1'h0 : _0151_;
  assign _0396_ = _0397_ ? 1'h0 : valid_4;
  assign _0398_ = _0399_ ? 1'h0 : valid_3;
  assign _0400_ = _0401_ ? 1'h0 : valid_2;
  assign _0402_ = _0403_ ? 1'h0 : valid_1;
  assign _0404_ = _0406_ ? 1'h0 : sending;
  assign _0407_ = _0408_ ? 5'h00 : _0358_[4:0];
  assign _0409_ = _0410_ ? 5'h00 : _0356_[4:0];
  assign _0411_ = _0412_ ? 1'h0 : valid;
  assign _0413_ = _0414_ ? 1'h0 : running;
  assign _0415_ = _0417_ ? 1'h0 : _0314_;
  assign _0427_ = _0429_ ? 1'h1 : _0148_;
  assign _0418_ = _0419_ ? 5'h00 : _0313_[4:0];
  assign _0420_ = _0421_ ? 1'h0 : _0309_;
  assign _0422_ = _0423_ ? 6'h00 : _0308_[5:0];
  assign _0424_ = _0425_ ? 1'h0 : sent;
  assign _0426_ = _0428_ ? 1'h0 : _0302_;
  assign _0430_ = _0431_ ? 1'h0 : _0146_;
  assign _0432_ = _0434_ ? 1'h0 : _0144_;
  assign _0435_ = _0436_ ? 1'h0 : _0142_;
  assign _0437_ = _0438_ ? 1'h0 : _0138_;
  assign _0439_ = _0440_ ? 1'h0 : \valid_6$312 ;
  assign _0441_ = _0442_ ? 1'h0 : valid_5;
  assign _0443_ = _0445_ ? 1'h0 : _0133_;
  assign _0455_ = _0466_ ? 1'h0 : _0194_;
  assign _0446_ = _0447_ ? 1'h0 : \captures_1$307 ;
  assign _0448_ = _0449_ ? 1'h0 : \captures$156 ;
  assign _0450_ = _0451_ ? 1'h0 : \valid_4$303 ;
  assign _0452_ = _0453_ ? 1'h0 : \valid_3$302 ;
  assign _0454_ = _0456_ ? 1'h0 : \valid_2$301 ;
  assign _0457_ = _0458_ ? 1'h0 : \valid_1$291 ;
  assign _0459_ = _0460_ ? 1'h0 : \output_enable$130 ;
  assign _0461_ = _0462_ ? 4'h0 : _0130_[3:0];
  assign _0463_ = _0464_ ? 4'h0 : _0128_[3:0];
  assign _0465_ = _0467_ ? 1'h0 : \valid$289 ;
  assign _0477_ = _0488_ ? 2'h0 : _0160_[1:0];
  assign _0468_ = _0469_ ? 1'h0 : \running$135 ;
  assign _0470_ = _0471_ ? 1'h0 : _0102_;
  assign _0472_ = _0473_ ? 1'h0 : \launch$285 ;
  assign _0474_ = _0475_ ? 1'h0 : _0099_;
  assign _0476_ = _0478_ ? 1'h1 : _0096_;
  assign _0479_ = _0480_ ? 1'h0 : _0094_;
  assign _0481_ = _0482_ ? 1'h0 : _0093_;
  assign _0483_ = _0484_ ? 1'h0 : _0091_;
  assign _0485_ = _0486_ ? 1'h0 : _0086_;
  assign _0487_ = _0489_ ? 1'h0 : \valid_8$277 ;
  assign _0499_ = _0510_ ? 6'h00 : _0158_[5:0];
  assign _0490_ = _0491_ ? 1'h0 : \valid_7$116 ;
  assign _0492_ = _0493_ ? 1'h0 : _0082_;
  assign _0494_ = _0495_ ? 1'h0 : \captures_1$267 ;
  assign _0496_ = _0497_ ? 1'h0 : \captures$115 ;
  assign _0498_ = _0500_ ? 1'h0 : \valid_6$264 ;
  assign _0501_ = _0502_ ? 1'h0 : \valid_5$263 ;
  assign _0503_ = _0504_ ? 1'h0 : \valid_4$262 ;
  assign _0505_ = _0506_ ? 1'h0 : \valid_3$252 ;
  assign _0507_ = _0508_ ? 1'h0 : \valid_2$251 ;
  assign _0509_ = _0511_ ? 1'h0 : \valid_1$243 ;
  assign _0521_ = _0372_ ? 1'h0 : _0153_;
  assign _0512_ = _0513_ ? 1'h0 : output_enable;
  assign _0514_ = _0515_ ? 3'h0 : _0068_[2:0];
  assign _0516_ = _0517_ ? 3'h0 : _0065_[2:0];
  assign _0518_ = _0519_ ? 1'h0 : \valid$241 ;
  assign _0520_ = _0362_ ? 1'h0 : \running$74 ;
  assign moving = port__addr;
  assign source_step_value = { source_step[3], source_step };
  assign mac_queue_enable = \$signature__en ;
  assign mac_queue_value = \$signature__data ;
  assign reader__data = mac_queue_read;
  assign mac_queue_head = \$signature__addr ;
  assign mac_queue_tail = reader__addr;
  assign moving_2 = \port__addr$37 ;
  assign weight_step_value = { 2'h0, weight_step };
  assign weight = \port__addr$41 ;
  assign weights_value = { 1'h0, weights_1 };
  assign moving_6 = \port__addr$50 ;
  assign ends_sum = ends_sum_value;
  assign \port__addr$56  = \port__addr$50 ;
  assign row_step = row_step_value;
  assign moving_8 = \port__addr$59 ;
  assign target_step_value = { 3'h0, target_step };
  assign scratch_address = write_address[0];
  assign scratch_value = write_value[0];
  assign \moving$85  = \port__addr$84 ;
  assign \source_step_value$86  = { \source_step$87 [1], \source_step$87 [1], \source_step$87 [1], \source_step$87  };
  assign mac_2_queue_enable = \$signature__en$88 ;
  assign mac_2_queue_value = \$signature__data$90 ;
  assign \reader__data$93  = mac_2_queue_read;
  assign mac_2_queue_head = \$signature__addr$94 ;
  assign mac_2_queue_tail = \reader__addr$96 ;
  assign \moving_2$99  = \port__addr$98 ;
  assign \weight_step_value$100  = { 1'h0, \weight_step$101  };
  assign \weight$103  = \port__addr$102 ;
  assign \weights_value$104  = { 1'h0, \weights_1$105  };
  assign \moving_6$112  = \port__addr$111 ;
  assign \ends_sum$114  = \ends_sum_value$113 ;
  assign \port__addr$117  = \port__addr$111 ;
  assign \row_step$119  = \row_step_value$118 ;
  assign \moving_8$121  = \port__addr$120 ;
  assign \target_step_value$122  = { 3'h0, \target_step$123  };
  assign \scratch_address$126  = \write_address$127 [0];
  assign \scratch_value$128  = \write_value$129 [0];
  assign \moving$143  = \port__addr$142 ;
  assign \source_step_value$144  = { \source_step$145 [0], \source_step$145 [0], 1'h0, \source_step$145  };
  assign outputs_queue_enable = \$signature__en$146 ;
  assign outputs_queue_value = \$signature__data$148 ;
  assign \reader__data$151  = outputs_queue_read;
  assign outputs_queue_head = \$signature__addr$152 ;
  assign outputs_queue_tail = \reader__addr$154 ;
  assign \moving_6$159  = \port__addr$158 ;
  assign \target_step_value$160  = { 3'h0, \target_step$161  };
  assign \scratch_address$164  = \write_address$165 [0];
  assign \scratch_value$166  = \write_value$167 [0];
  assign result0 = y;
  assign _0444_ = rst;
  assign _0292_ = _0433_;
  assign _0466_ = rst;
  assign _0291_ = _0455_;
  assign _0488_ = rst;
  assign _0290_ = _0477_;
  assign _0510_ = rst;
  assign _0288_ = _0499_;
  assign _0372_ = rst;
  assign _0287_ = _0521_;
  assign _0394_ = rst;
  assign _0286_ = _0383_;
  assign _0416_ = rst;
  assign _0285_ = _0405_;
  assign _0429_ = rst;
  assign _0284_ = _0427_;
  assign _0431_ = rst;
  assign _0283_ = _0430_;
  assign _0434_ = rst;
  assign _0282_ = _0432_;
  assign _0436_ = rst;
  assign _0281_ = _0435_;
  assign _0438_ = rst;
  assign _0280_ = _0437_;
  assign _0440_ = rst;
  assign _0279_ = _0439_;
  assign _0442_ = rst;
  assign _0277_ = _0441_;
  assign _0445_ = rst;
  assign _0276_ = _0443_;
  assign _0447_ = rst;
  assign _0275_ = _0446_;
  assign _0449_ = rst;
  assign _0274_ = _0448_;
  assign _0451_ = rst;
  assign _0273_ = _0450_;
  assign _0453_ = rst;
  assign _0272_ = _0452_;
  assign _0456_ = rst;
  assign _0271_ = _0454_;
  assign _0458_ = rst;
  assign _0270_ = _0457_;
  assign _0460_ = rst;
  assign _0269_ = _0459_;
  assign _0462_ = rst;
  assign _0268_ = _0461_;
  assign _0464_ = rst;
  assign _0266_ = _0463_;
  assign _0467_ = rst;
  assign _0265_ = _0465_;
  assign _0469_ = rst;
  assign _0264_ = _0468_;
  assign _0471_ = rst;
  assign _0263_ = _0470_;
  assign _0473_ = rst;
  assign _0262_ = _0472_;
  assign _0475_ = rst;
  assign _0261_ = _0474_;
  assign _0478_ = rst;
  assign _0260_ = _0476_;
  assign _0480_ = rst;
  assign _0259_ = _0479_;
  assign _0482_ = rst;
  assign _0258_ = _0481_;
  assign _0484_ = rst;
  assign _0257_ = _0483_;
  assign _0486_ = rst;
  assign _0255_ = _0485_;
  assign _0489_ = rst;
  assign _0254_ = _0487_;
  assign _0491_ = rst;
  assign _0253_ = _0490_;
  assign _0493_ = rst;
  assign _0252_ = _0492_;
  assign _0495_ = rst;
  assign _0251_ = _0494_;
  assign _0497_ = rst;
  assign _0250_ = _0496_;
  assign _0500_ = rst;
  assign _0249_ = _0498_;
  assign _0502_ = rst;
  assign _0248_ = _0501_;
  assign _0504_ = rst;
  assign _0247_ = _0503_;
  assign _0506_ = rst;
  assign _0246_ = _0505_;
  assign _0508_ = rst;
  assign _0244_ = _0507_;
  assign _0511_ = rst;
  assign _0243_ = _0509_;
  assign _0513_ = rst;
  assign _0242_ = _0512_;
  assign _0515_ = rst;
  assign _0241_ = _0514_;
  assign _0517_ = rst;
  assign _0240_ = _0516_;
  assign _0519_ = rst;
  assign _0239_ = _0518_;
  assign _0362_ = rst;
  assign _0238_ = _0520_;
  assign _0364_ = rst;
  assign _0237_ = _0363_;
  assign _0366_ = rst;
  assign _0236_ = _0365_;
  assign _0368_ = rst;
  assign _0235_ = _0367_;
  assign _0370_ = rst;
  assign _0233_ = _0369_;
  assign _0373_ = rst;
  assign _0232_ = _0371_;
  assign _0375_ = rst;
  assign _0231_ = _0374_;
  assign _0377_ = rst;
  assign _0230_ = _0376_;
  assign _0379_ = rst;
  assign _0229_ = _0378_;
  assign _0381_ = rst;
  assign _0228_ = _0380_;
  assign _0384_ = rst;
  assign _0227_ = _0382_;
  assign _0386_ = rst;
  assign _0226_ = _0385_;
  assign _0388_ = rst;
  assign _0225_ = _0387_;
  assign _0390_ = rst;
  assign _0224_ = _0389_;
  assign _0392_ = rst;
  assign _0221_ = _0391_;
  assign _0395_ = rst;
  assign _0220_ = _0393_;
  assign _0397_ = rst;
  assign _0219_ = _0396_;
  assign _0399_ = rst;
  assign _0218_ = _0398_;
  assign _0401_ = rst;
  assign _0217_ = _0400_;
  assign _0403_ = rst;
  assign _0216_ = _0402_;
  assign _0406_ = rst;
  assign _0215_ = _0404_;
  assign _0408_ = rst;
  assign _0214_ = _0407_;
  assign _0410_ = rst;
  assign _0213_ = _0409_;
  assign _0412_ = rst;
  assign _0212_ = _0411_;
  assign _0414_ = rst;
  assign _0210_ = _0413_;
  assign _0417_ = rst;
  assign _0209_ = _0415_;
  assign _0419_ = rst;
  assign _0208_ = _0418_;
  assign _0421_ = rst;
  assign _0207_ = _0420_;
  assign _0423_ = rst;
  assign _0206_ = _0422_;
  assign _0425_ = rst;
  assign _0205_ = _0424_;
  assign _0428_ = rst;
  assign _0204_ = _0426_;
endmodule
/* verilator lint_on WIDTH */
/* verilator lint_on UNUSED */

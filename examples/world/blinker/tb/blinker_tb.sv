module blinker_tb;
  logic clk = 0, led;
  blinker #(.BITS(3)) dut (.*);
  always #1 clk = ~clk;
  initial #64 $finish;
endmodule

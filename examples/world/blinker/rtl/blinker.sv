module blinker #(parameter int BITS = 24) (input logic clk, output logic led);
  logic [BITS-1:0] ticks = '0;
  always_ff @(posedge clk) ticks <= ticks + 1'b1;
  assign led = ticks[BITS-1];
endmodule

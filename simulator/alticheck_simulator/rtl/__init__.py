"""Reading Verilog and SystemVerilog as it is written: no preprocessing and no elaboration."""

"""Search, replace and the design hierarchy."""

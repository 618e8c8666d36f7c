"""An in-memory Altifigence Cloud."""

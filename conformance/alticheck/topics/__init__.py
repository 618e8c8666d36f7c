"""All that the harness knows of each topic of the contract, a folder each."""

"""How a call is served: the declared tools, the pipeline, faults and the reply."""

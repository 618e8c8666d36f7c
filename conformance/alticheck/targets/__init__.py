"""Ways to reach a server, each showing the wire as it is."""

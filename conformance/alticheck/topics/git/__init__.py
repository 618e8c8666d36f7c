"""Git, and transfers to providers."""

"""Git providers, installations and repositories."""

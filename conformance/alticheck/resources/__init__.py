"""Projects, runtimes, identities and controls: made, shared, limited and removed here."""

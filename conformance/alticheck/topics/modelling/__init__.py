"""What the topics' state machines are built from."""

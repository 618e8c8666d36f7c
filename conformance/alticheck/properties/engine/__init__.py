"""What every state machine shares: rules, drawing steps, walking them, and shrinking a failure."""

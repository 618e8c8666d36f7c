"""Running a state machine: drawing its steps, taking them, and shrinking a failure."""

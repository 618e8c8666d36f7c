"""Client behaviour validation: scenarios, the processes that play them, and the judge of their journals."""

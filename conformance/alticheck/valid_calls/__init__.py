"""A recipe for a valid call of each tool, a file per topic."""

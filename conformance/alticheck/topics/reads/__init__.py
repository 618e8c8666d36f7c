"""Identity, the project list and reading files."""

"""Projects and their Git source."""

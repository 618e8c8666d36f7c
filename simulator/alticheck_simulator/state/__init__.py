"""What one Cloud holds: its clock, choices, people, projects, files and journal."""

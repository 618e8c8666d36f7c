"""What a Cloud is filled with: the default world, and projects' files from disk."""

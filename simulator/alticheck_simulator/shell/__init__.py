"""A terminal and its small POSIX shell. They see only a workspace's saved files, and run nothing on the host."""

"""Members, IAM and devices."""

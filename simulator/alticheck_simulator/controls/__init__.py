"""The routes of the control API. Every module here is imported on the first control request."""

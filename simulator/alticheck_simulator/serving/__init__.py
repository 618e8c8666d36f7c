"""The simulator on the `mcp` SDK, over HTTP and stdio. Nothing else in the package imports the SDK."""

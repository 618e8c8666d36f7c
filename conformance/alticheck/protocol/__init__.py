"""What MCP itself requires of a reply, whatever the tool."""

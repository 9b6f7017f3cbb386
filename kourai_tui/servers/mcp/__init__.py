"""`kourai mcp`: the forge, the proof and the validators as an MCP server."""

"""Kourai as a server: A2A for other machines, ACP for editors and MCP for other agents."""

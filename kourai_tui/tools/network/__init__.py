"""The HTTP and A2A clients that the web tools and the remote tools use. No tool is here."""

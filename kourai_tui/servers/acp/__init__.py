"""`kourai acp`: Kourai as an editor's agent, over the Agent Client Protocol."""

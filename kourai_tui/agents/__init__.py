"""The cast at work: one file or folder for each agent."""

"""The front ends that need no Textual, and the table of slash commands that all share."""

"""Decides whether a tool call may run: the floor, then the rules, then the mode."""

"""The tools that ship with Kourai, one file for each category."""

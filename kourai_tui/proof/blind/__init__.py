"""Blind tests: what their writer may see, how they run, and their line of the proof."""

"""Finds and removes slop with patterns alone."""

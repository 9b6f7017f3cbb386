"""Finds out whether tests fail only because they run in a private copy."""

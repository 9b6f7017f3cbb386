"""Finds claims with patterns, and checks them with programs."""

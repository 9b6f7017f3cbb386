"""Talking to a model: histories, the tool loop, costs and the map of the repository."""

"""Hephaestus: decides what an order is, reads it back, and answers questions himself."""

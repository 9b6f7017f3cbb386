"""Follows the user's checkout, and checks each change that arrives in it."""

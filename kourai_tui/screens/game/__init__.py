"""The game on screen. Only `switch` is imported while it is off."""

"""The agents and the tool loop that they share."""

"""What the game draws: faces, speech and meters."""

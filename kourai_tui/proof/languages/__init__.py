"""What the proof knows about programming languages and their packages."""

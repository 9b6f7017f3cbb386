"""The text that the two validators, Aidos and Aletheia, read: which files, decoded, less code."""

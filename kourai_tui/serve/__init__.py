"""The front ends that need no Textual."""

"""The environments that Kourai builds where the user's own does not fit a tree."""

"""What Kourai keeps on disk: formats and their migrations."""

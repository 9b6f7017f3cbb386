"""Git and files: snapshots, private copies, merging, accept and undo."""

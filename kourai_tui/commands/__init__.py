"""The subcommands of `kourai`, one to a file, and the arguments that they share."""

"""The command line: flags, progress bars and what the terminal shows."""

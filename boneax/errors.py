"""The one exception that the commands print as a single line."""


class UsageError(ValueError):
    """Something that the user can mend. The message is one line: the cause, then the remedy."""

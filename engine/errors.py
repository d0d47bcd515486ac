"""The one error type for everything that a user can put right."""


class IamError(Exception):
    """Bad input or a hostile environment. The message is one line: the cause, then what to do."""

"""The one exception that callers are expected to handle."""


class InputError(Exception):
    """The input or the options are at fault. The message says where, what and what to do; the exit status is 2."""

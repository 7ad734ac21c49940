"""Failures that are reported as a message, with no traceback."""


class GlsmError(Exception):
    """Something outside glsm failed, such as a server or the disk. The command line exits with 1."""


class UserError(GlsmError):
    """The caller's mistake. The message names the cause and the mend. The command line exits with 2."""

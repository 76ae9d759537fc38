"""Errors that the user can mend. The command prints their message and exits with status 2."""


class TocsinError(ValueError):
    """A bad call or bad input. The message names the file, line and cause where there is one."""


class InputError(TocsinError):
    """The records cannot be read, or cannot serve for what was asked."""


class ModelError(TocsinError):
    """A model file is damaged, foreign or too new."""

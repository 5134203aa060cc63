"""Errors that are meant to be read by users."""


class MobilityError(Exception):
    """A mistake or a fault that the user can act on. The message names the cause and the remedy."""


class CaseError(MobilityError):
    """One case has no answer. An evaluation counts it as a miss and goes on.

    Args:
        message: Why.
        transient: The fault may pass, so a resumed run tries the case again.
    """

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient


class ModelError(CaseError):
    """One case has no answer because the model, or its endpoint, gave none."""


class PluginError(MobilityError):
    """The user's own code failed. The first line of the message says where, and the rest is its traceback."""


class CancelledError(MobilityError):
    """The user stopped a piece of long work."""

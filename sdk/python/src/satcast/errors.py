"""What the SDK raises. A mistake in an argument is a ValueError or a TypeError instead."""

from .types import Cursor


class SatcastError(Exception):
    """The base of all the others."""


class UnavailableError(SatcastError):
    """A failure that may pass. The SDK has retried it as often as it may."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that the gateway asked to wait, or 0."""


class RateLimitedError(UnavailableError):
    """The token is over its rate."""


class BadRequestError(SatcastError):
    """The request is malformed or too large, the node refuses the transaction, or a feature is off."""


class UnauthenticatedError(SatcastError):
    """The token is missing, unknown or expired."""


class PermissionDeniedError(SatcastError):
    """The token lacks a capability, is not for that ledger, or is over its stored quota."""


class NotFoundError(SatcastError):
    """There is no such ledger, webhook or transaction."""


class ConflictError(SatcastError):
    """A list must start again from its first page, or a change conflicts with what is stored."""


class FeedGoneError(SatcastError):
    """A 410: the feed cannot go on from that place. List the payments, and follow from their seq and id."""


class ServerError(SatcastError):
    """The server's files are damaged."""


class ProtocolError(SatcastError):
    """The answer is not one that satcast gives."""


class SessionReplacedError(SatcastError):
    """A watch that started later has the session. Do not start another, which would take it back."""


class RefusedError(SatcastError):
    """A gateway will not watch some items, search the past, or start from the checkpoint."""

    def __init__(self, message: str, reason: str = "", head: Cursor | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        """The protocol's word, such as "malformed", "quota_exceeded", "too_old" or "unknown_block"."""
        self.head = head
        """Where the gateway stood, if it refused the checkpoint."""


class InvalidWebhookError(SatcastError):
    """A delivery's signature is missing, wrong or out of date."""


class ClosedError(SatcastError):
    """The client or the watch has been closed."""

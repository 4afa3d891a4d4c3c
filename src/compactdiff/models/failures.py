"""The ways in which a call to a chat model gives no usable answer."""

from compactdiff.context.errors import CompactdiffError


class ModelError(CompactdiffError):
    """The call failed. `status` and `body` are the server's, where it answered."""

    def __init__(self, message: str, status: int | None = None, body: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class UnusableReplyError(ModelError):
    """The reply is empty, refused, cut off or a tool call. Another prompt may fare better."""

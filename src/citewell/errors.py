"""The errors that end a run. Each message names the cause and the fix.

    CitewellError
      BadRequest      the caller's input is wrong
      BadSetup        a setting, a node's field or the flow's wiring is wrong
      Busy            the server has as many runs as it takes
      SearchFailed    no search provider answered
      ModelFailed     the chat model refused, stalled or wrote nothing
      ApiError        a route's refusal, or any of the above, with its HTTP status

A provider or page that fails while others succeed is no error: it leaves a warning or a failure reason.
"""


class CitewellError(Exception):
    """A run cannot go on."""

    # Such a message is for the caller alone, and is kept out of the log.
    may_quote_input = False
    # Whether the same request may succeed later.
    retryable = False


class BadRequest(CitewellError):
    """The caller's input is wrong."""

    may_quote_input = True


class BadSetup(CitewellError):
    """A setting, a node's field or the flow's wiring is wrong."""


class Busy(CitewellError):
    """The server has as many runs as it takes."""

    retryable = True


class SearchFailed(CitewellError):
    """No search provider answered."""

    retryable = True


class ModelFailed(CitewellError):
    """The chat model refused, stalled or wrote nothing."""


class ApiError(CitewellError):
    """`kind` is the `type` that clients see."""

    def __init__(self, status: int, kind: str, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.status, self.kind, self.retryable = status, kind, retryable

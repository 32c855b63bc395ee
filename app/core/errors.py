"""Errors whose message is shown to the user. A message must not contain post text."""


class AppError(Exception):
    """Invalid input. A command prints the message as one line, and a route responds with `status`."""

    status = 422
    code = "invalid"


class UnauthenticatedError(AppError):
    status = 401
    code = "unauthenticated"


class ForbiddenError(AppError):
    status = 403
    code = "forbidden"


class NotFoundError(AppError):
    status = 404
    code = "not_found"


class ConflictError(AppError):
    status = 409
    code = "conflict"


class TooLargeError(AppError):
    status = 413
    code = "too_large"


class RateLimitError(AppError):
    status = 429
    code = "rate_limited"

    def __init__(self, message: str, retry_after: int) -> None:
        super().__init__(message)
        self.retry_after = retry_after

"""Failures by their kind, and the notes that tell of guesses."""

from typing import Any


class IntoError(Exception):
    """A call has failed, and its target is as it was. `problem` is the RFC 9457 document."""

    def __init__(self, message: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.problem = problem or {}


class UsageError(IntoError, ValueError):
    """The call is wrong, whatever the data."""


class DataError(IntoError, ValueError):
    """The source is malformed."""


class DoesNotFitError(IntoError, ValueError):
    """The target, or a type that was asked for, cannot hold a value or a column."""


class NotFoundError(IntoError, FileNotFoundError):
    """There is no such file, table or column."""


class TargetExistsError(IntoError, FileExistsError):
    """The target is there, and `if_exists` does not say what to do."""


class DeniedError(IntoError, PermissionError):
    """It is not allowed."""


class LimitError(IntoError):
    """The job is past `memory`, or another stated limit."""


class TransferError(IntoError, OSError):
    """Reading or writing has failed."""


class NoRouteError(IntoError, NotImplementedError):
    """No edge can do it."""


class Note(UserWarning):
    """A guess about the source, or a change on the way."""


_KINDS: dict[str, type[IntoError]] = {
    "wrong-usage": UsageError,
    "bad-data": DataError,
    "does-not-fit": DoesNotFitError,
    "not-found": NotFoundError,
    "target-exists": TargetExistsError,
    "denied": DeniedError,
    "over-limit": LimitError,
    "io-failure": TransferError,
    "no-route": NoRouteError,
}


# What only a daemon says, by its HTTP status.
_DAEMON_KINDS = {401: DeniedError, 429: LimitError, 504: LimitError, 507: LimitError}


def error_of(problem: dict[str, Any]) -> IntoError:
    """The exception for a problem document."""
    kind = _KINDS.get(problem["type"].rpartition(":")[2]) or _DAEMON_KINDS.get(
        problem["status"], IntoError
    )
    lines = [problem[name] for name in ("detail", "excerpt", "hint") if name in problem]
    # Objects cross as streams, which the engine names as the command has them.
    if problem.get("place") in ("standard input", "standard output"):
        lines[0] = lines[0].replace(problem["place"], "the rows in memory", 1)
    return kind("\n".join(lines), problem)

"""libinto through ctypes, which lets go of the GIL for each call. See its header, into.h."""

import ctypes
import functools
import json
import os
import sys
import threading
import warnings
from collections.abc import Callable
from ctypes import (
    CFUNCTYPE,
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_uint64,
    c_void_p,
)
from typing import Any, TypeVar

from .errors import Note, error_of

T = TypeVar("T")
Report = dict[str, Any]
Progress = Callable[[int, float], object]

_PROGRESS = CFUNCTYPE(None, c_void_p, c_uint64, c_double)
_RELEASE = CFUNCTYPE(None, c_void_p)
_GET = CFUNCTYPE(c_int, c_void_p, c_void_p)


class _Context(ctypes.Structure):
    _fields_ = (
        ("root", c_int),
        ("input", c_int),
        ("output", c_int),
        ("output_is_scratch", c_bool),
        ("most_threads", c_uint64),
        ("most_memory_bytes", c_uint64),
        ("cancel", POINTER(c_int)),
        ("progress", _PROGRESS),
        ("progress_argument", c_void_p),
        ("rows", c_void_p),
        ("server", c_char_p),
        ("token", c_char_p),
        ("unused", c_void_p * 16),
    )


@functools.cache
def library() -> ctypes.CDLL:
    """The one in $INTO_LIBRARY, or the wheel's own, or the system's."""
    own = os.path.join(os.path.dirname(__file__), "lib", "libinto.so.0")
    loaded = ctypes.CDLL(
        os.environ.get("INTO_LIBRARY", own if os.path.exists(own) else "libinto.so.0")
    )
    for name in ("into_call", "into_read", "into_read_all"):
        getattr(loaded, name).restype = c_bool
    loaded.into_read_answer.restype = loaded.into_version.restype = c_char_p
    return loaded


_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_open_capsule = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Released(ctypes.Structure):
    """A struct of Arrow's, which is released at the end unless somebody has moved it."""

    NAME: bytes

    def capsule(self) -> object:
        """It borrows the struct."""
        return _new_capsule(ctypes.addressof(self), self.NAME, None)

    def close(self) -> None:
        if self.release:
            self.release(ctypes.addressof(self))

    def forget(self) -> None:
        self.release = _RELEASE()

    __del__ = close


class _Schema(_Released):
    NAME = b"arrow_schema"
    _fields_ = (("members", c_int64 * 7), ("release", _RELEASE), ("private_data", c_void_p))

    def __arrow_c_schema__(self) -> object:
        return self.capsule()


class Batch(_Released):
    NAME = b"arrow_array"
    _fields_ = (("members", c_int64 * 8), ("release", _RELEASE), ("private_data", c_void_p))
    schema: _Schema

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema.capsule(), self.capsule()


class Stream(_Released):
    NAME = b"arrow_array_stream"
    _fields_ = (
        ("get_schema", _GET),
        ("get_next", _GET),
        ("get_last_error", c_void_p),
        ("release", _RELEASE),
        ("private_data", c_void_p),
    )

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.capsule()

    def schema(self) -> _Schema:
        schema = _Schema()
        if self.get_schema(ctypes.addressof(self), ctypes.addressof(schema)):
            raise MemoryError
        return schema

    def next(self) -> Batch | None:
        """None at the end, and after a failure."""
        batch = Batch()
        if self.get_next(ctypes.addressof(self), ctypes.addressof(batch)) or not batch.release:
            return None
        batch.schema = self.schema()
        return batch


class Call:
    """One call of the library, which Ctrl-C, or an exception from `progress`, cancels."""

    def __init__(
        self, progress: Progress | None = None, server: str | None = None, token: str | None = None
    ) -> None:
        self._cancel = c_int(0)
        self._process = os.getpid()
        self._raised: BaseException | None = None
        self._progress = progress
        self._capsule: object = None
        self.context = _Context(-1, -1, -1, cancel=ctypes.pointer(self._cancel))
        self.context.server = server.encode() if server else None
        self.context.token = token.encode() if token else None
        if progress:
            self.context.progress = _PROGRESS(self._tell)

    def _tell(self, _: object, rows: int, fraction: float) -> None:
        try:
            if self._progress and not self._raised:
                self._progress(rows, fraction)
        except BaseException as raised:
            self._raised = raised
            self.cancel()

    def cancel(self) -> None:
        self._cancel.value = 1

    def is_forked(self) -> bool:
        """Then its threads are in another process."""
        return os.getpid() != self._process

    def refuse_forked(self) -> None:
        if self.is_forked():
            raise RuntimeError(
                "these rows belong to the parent process: call into() after the fork"
            )

    def give_rows(self, capsule: object) -> None:
        self._capsule = capsule
        self.context.rows = _open_capsule(capsule, Stream.NAME)

    def begin(self, work: Callable[[], T]) -> Callable[[], T]:
        """Starts it on a thread of its own, and gives the function that waits for its result."""
        results: list[T] = []
        done = threading.Event()

        def run() -> None:
            try:
                results.append(work())
            except BaseException as raised:
                self._raised = self._raised or raised
            finally:
                done.set()

        def wait() -> T:
            try:
                done.wait()
            except BaseException:
                # The engine undoes what it has staged before the exception goes on.
                self.cancel()
                done.wait()
                raise
            if self._raised:
                raise self._raised
            return results[0]

        threading.Thread(target=run, daemon=True).start()
        return wait

    def _answer(self, function: Any, *arguments: object) -> Report:
        """Adds the last argument, and gives the answer: a report or a problem."""
        answer = c_void_p()
        succeeded = function(*arguments, ctypes.byref(answer))
        if not answer and not succeeded:
            raise MemoryError
        try:
            report: Report = json.loads(ctypes.string_at(answer)) if answer else {}
        finally:
            library().into_free(answer)
        return report

    def perform(self, command: str, request: Report) -> Report:
        """In the calling thread. Pass its answer to conclude()."""
        return self._answer(
            library().into_call, command.encode(), _encode(request), ctypes.byref(self.context)
        )

    def read(self, source: str, options: Report, whole: bool) -> Stream:
        stream = Stream()
        function = library().into_read_all if whole else library().into_read
        arguments = (
            os.fsencode(source),
            _encode(options),
            ctypes.byref(self.context),
            ctypes.byref(stream),
        )
        conclude(self.begin(lambda: self._answer(function, *arguments))())
        return stream


def _encode(document: Report) -> bytes:
    text = json.dumps(document, ensure_ascii=False)
    if "\\u0000" in text.replace("\\\\", ""):
        raise ValueError("a URI or an option cannot hold the character NUL")
    return os.fsencode(text)


def answer_of(stream: Stream) -> Report:
    """Of a stream that has ended or failed."""
    answer: Report = json.loads(library().into_read_answer(ctypes.byref(stream)))
    return answer


def conclude(answer: Report) -> Report:
    """Raises a problem, and tells of a report's notes."""
    if "detail" in answer:
        raise error_of(answer)
    for note in answer.get("notes", ()):
        warnings.warn(note, Note, stacklevel=_outside_level())
    return answer


def _outside_level() -> int:
    """Of the nearest frame that is not this package's, as seen from the caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    return level

"""Plain objects cross as frames of pickled rows, which the engine reads and writes."""

import datetime
import decimal
import enum
import io
import itertools
import json
import os
import pickle
import struct
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

_SIZE = struct.Struct("<Q")
_FRAME_BYTES = 256 * 1024


def is_a(value: object, module: str, *names: str) -> bool:
    """Without importing the module: if nobody has, the value is none of its."""
    found = sys.modules.get(module)
    return found is not None and isinstance(value, tuple(getattr(found, name) for name in names))


def _standing_for(value: Any) -> Any:
    """What the engine reads in the place of a value; the value itself if there is no other."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, uuid.UUID | os.PathLike) or is_a(value, "numpy", "str_"):
        return str(value)
    if is_a(value, "numpy", "bytes_"):
        return bytes(value)
    if is_a(value, "numpy.ma.core", "MaskedConstant"):
        return None
    if is_a(value, "pyarrow", "Scalar"):
        return value.as_py()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "_asdict"):
        return value._asdict()
    return list(value) if is_a(value, "numpy", "ndarray") else value


def _plain(value: Any) -> Any:
    value = _standing_for(value)
    if isinstance(value, dict):
        return {_plain(key): _plain(each) for key, each in value.items()}
    return list(map(_plain, value)) if type(value) in (list, tuple) else value


class _Pickler(pickle.Pickler):
    """Python calls its method for each value that is not of a built-in type."""

    def __init__(self, to: IO[bytes]) -> None:
        super().__init__(to, 4)
        self.is_plain = True
        self._plain_types: set[type] = {type}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is datetime.datetime:
            # Only Python knows the offset of a zone with rules.
            utc = value.astimezone(datetime.UTC) if value.tzinfo else value
            return utc.__reduce_ex__(4)
        if type(value) in self._plain_types:
            return NotImplemented
        if _standing_for(value) is value:
            self._plain_types.add(type(value))
            return NotImplemented
        self.is_plain = False
        return object, ()


def _pickled(rows: list[Any]) -> bytes:
    to = io.BytesIO()
    pickler = _Pickler(to)
    pickler.dump(rows)
    if not pickler.is_plain:
        to = io.BytesIO()
        _Pickler(to).dump(_plain(rows))
    return to.getvalue()


def is_record(row: object) -> bool:
    return isinstance(row, Mapping | Sequence) and not isinstance(row, str | bytes | bytearray)


def _write_frames(rows: list[Any], to: IO[bytes]) -> int:
    data = _pickled(rows)
    if len(data) > 4 * _FRAME_BYTES and len(rows) > 1:
        half = len(rows) // 2
        return _write_frames(rows[:half], to) + _write_frames(rows[half:], to)
    return to.write(_SIZE.pack(len(data))) + to.write(data)


def write(rows: Iterable[Any], to: IO[bytes]) -> None:
    """Takes about as many rows at a time as fill a frame."""
    rest, count = iter(rows), 16
    while some := list(itertools.islice(rest, count)):
        count = max(1, min(4 * count, count * _FRAME_BYTES // _write_frames(some, to)))


def _exact_number(text: str) -> float | decimal.Decimal:
    exact = decimal.Decimal(text)
    return float(text) if decimal.Decimal(repr(float(text))) == exact else exact


json_value = json.JSONDecoder(parse_float=_exact_number).decode


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "json":
            return json_value
        return super().find_class(module, name)


def read(source: IO[bytes]) -> Iterator[list[Any]]:
    """The rows of each whole frame."""
    while len(head := source.read(_SIZE.size)) == _SIZE.size:
        (size,) = _SIZE.unpack(head)
        if len(data := source.read(size)) < size:
            return
        yield _Unpickler(io.BytesIO(data)).load()

"""Plain objects cross as frames of pickled rows, which the engine reads and writes."""

import copyreg
import datetime
import decimal
import io
import itertools
import json
import pickle
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

_SIZE = struct.Struct("<Q")
_FRAME_BYTES = 256 * 1024


def _reduce_zoned(value: datetime.datetime) -> Any:
    """Only Python knows the offset of a zone with rules."""
    return (value.astimezone(datetime.timezone.utc) if value.tzinfo else value).__reduce_ex__(4)


def _pickled(rows: list[Any]) -> bytes:
    data = pickle.dumps(rows, 4)
    if b"zoneinfo" not in data and b"dateutil" not in data:
        return data
    to = io.BytesIO()
    pickler = pickle.Pickler(to, 4)
    pickler.dispatch_table = {**copyreg.dispatch_table, datetime.datetime: _reduce_zoned}
    pickler.dump(rows)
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


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "json":
            return json.JSONDecoder(parse_float=_exact_number).decode
        return super().find_class(module, name)


def read(source: IO[bytes]) -> Iterator[list[Any]]:
    """The rows of each whole frame."""
    while len(head := source.read(_SIZE.size)) == _SIZE.size:
        (size,) = _SIZE.unpack(head)
        if len(data := source.read(size)) < size:
            return
        yield _Unpickler(io.BytesIO(data)).load()

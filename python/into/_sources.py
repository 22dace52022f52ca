"""What the engine is told of a source: a URI, or an object that stands behind `-`."""

import contextlib
import dataclasses
import datetime
import decimal
import io
import itertools
import os
import sys
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from typing import IO, Any

from . import _rows
from ._native import Call, Report, conclude
from ._rows import is_a
from .errors import DataError


@dataclasses.dataclass
class Source:
    uri: str = "-"
    options: Report = dataclasses.field(default_factory=dict)
    file: IO[bytes] | None = None
    export: Callable[[], object] | None = None  # gives the capsule of an Arrow stream
    is_flat: bool = False  # single values, not records
    lacks_names: bool = False  # tuples
    folder: object = None  # lasts as long as the source

    def attach(self, call: Call) -> Call:
        if self.file:
            self.file.seek(0)
            call.context.input = self.file.fileno()
        if self.export:
            call.give_rows(self.export())
        return call

    def convert(self, call: Call, target: str, options: Report, command: str = "convert") -> Report:
        request = {"source": self.uri, "target": target, "options": self.options | options}
        return conclude(call.begin(lambda: self.attach(call).perform(command, request))())


def _is_table(value: object) -> bool:
    if is_a(value, "numpy", "ndarray"):
        return value.dtype.names is not None  # type: ignore[attr-defined]
    return any(
        is_a(value, module, name)
        for module, name in [
            ("pandas", "DataFrame"),
            ("polars", "DataFrame"),
            ("pyarrow", "Table"),
            ("pyarrow", "RecordBatch"),
        ]
    )


def _spooled(format_name: str, write: Callable[[IO[bytes]], object], **members: Any) -> Source:
    source = Source(file=tempfile.TemporaryFile(), **members)  # noqa: SIM115
    assert source.file
    source.options["from"] = format_name
    write(source.file)
    source.file.flush()
    weakref.finalize(source, source.file.close)
    return source


def _of_rows(rows: Iterable[Any], names: Iterable[str] = (), is_flat: bool = False) -> Source:
    names = list(map(str, names))
    options = {"from-names": names} if names else {}
    return _spooled("python", lambda to: _rows.write(rows, to), options=options, is_flat=is_flat)


def _of_tables(tables: Iterable[Any]) -> Source:
    """A folder of files, whose types the engine unites."""
    folder = tempfile.TemporaryDirectory(prefix="into-")
    for number, table in enumerate(tables):
        source_of(table).convert(Call(), f"{folder.name}/{number:012}.arrow", {})
    return Source(folder.name + "/", folder=folder)


def _names_of(row: Any) -> tuple[str, ...]:
    return tuple(row.keys()) if hasattr(row, "keys") else getattr(row, "_fields", ())


def _values_of(rows: Iterable[Any], names: tuple[str, ...]) -> Iterable[tuple[Any, ...]]:
    """Values go by position, so a row with other names would land in the wrong columns."""
    for number, row in enumerate(rows, 1):
        if isinstance(row, Mapping | str | bytes) or _names_of(row) not in (names, ()):
            raise DataError(f"the rows in memory, row {number}: its fields are not the first row's")
        yield tuple(row)


def _of_iterable(items: Iterable[Any]) -> Source:
    rest = iter(items)
    start = list(itertools.islice(rest, 1))
    first, rows = start[0] if start else (), itertools.chain(start, rest)
    if _is_table(first):
        return _of_tables(rows)
    if type(first) in (tuple, list, dict):
        source = _of_rows(rows)
        source.lacks_names = bool(start) and type(first) is not dict
        return source
    if isinstance(first, Mapping):
        return _of_rows(map(dict, rows))
    if is_a(first, "pandas", "Series"):
        return _of_rows(row.to_dict() for row in rows)
    if dataclasses.is_dataclass(first):
        return _of_rows(map(dataclasses.asdict, rows))
    if is_a(first, "numpy", "ndarray"):
        return _of_rows(map(tuple, rows))
    if not _rows.is_record(first):
        return _of_rows(rows, is_flat=True)
    return _of_rows(_values_of(rows, _names_of(first)), _names_of(first))


# PyArrow would cut the nanoseconds or the zone of a time, and a datetime among dates.
_EXACT_IN_PYARROW = {str, bytes, bool, int, float, decimal.Decimal, datetime.date, uuid.UUID}


def _usual_column(column: Any) -> Any:
    """PyArrow has no sparse column, and would give a period as its number."""
    if is_a(column.dtype, "pandas", "SparseDtype"):
        column = column.sparse.to_dense()
    if is_a(getattr(column.dtype, "categories", column).dtype, "pandas", "PeriodDtype"):
        return column.astype(str).astype(object).where(column.notna(), None)
    return column


def _arrow_column(name: str, column: Any) -> Any:
    import pyarrow

    kinds = set(map(type, column.dropna())) if column.dtype == "object" else set()
    if len(kinds) <= 1 and kinds <= _EXACT_IN_PYARROW:
        with contextlib.suppress(pyarrow.ArrowException, OverflowError):
            return pyarrow.array(column, from_pandas=True)
    rows = _of_rows(zip(_values(column)), [name])
    return pyarrow.table(rows.attach(Call()).read(rows.uri, rows.options, whole=True)).column(0)


def _values(column: Any) -> Iterable[Any]:
    return (None if lacks else each for each, lacks in zip(column, column.isna(), strict=True))


def _of_pandas(frame: Any) -> Source:
    """An index counts as columns if it has names, or holds something other than integers."""
    is_flat = frame.ndim == 1
    frame = frame.to_frame(frame.name or "column_1") if is_flat else frame
    is_named = any(name is not None for name in frame.index.names)
    if is_named or (len(frame) and frame.index.dtype.kind not in "iu"):
        frame, is_flat = frame.reset_index(allow_duplicates=True), False
    names = [
        "_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)
        for name in frame.columns
    ]
    columns = [_usual_column(column) for _, column in frame.items()]
    if not find_spec("pyarrow"):
        return _of_rows(zip(*map(_values, columns), strict=True), names, is_flat)
    import pyarrow

    table = pyarrow.table(list(map(_arrow_column, names, columns)), names)
    return Source(export=table.__arrow_c_stream__, is_flat=is_flat)


def _of_array(array: Any) -> Source:
    names = array.dtype.names
    is_flat = array.ndim == 1 and names is None
    # A file of NumPy's has no mask.
    if is_a(array, "numpy.ma", "MaskedArray") and any(array.mask.tobytes()):
        rows = zip(*(array[name] for name in names), strict=True) if names else array
        return _of_rows(rows, names or (), is_flat)
    return _spooled("npy", lambda to: sys.modules["numpy"].save(to, array), is_flat=is_flat)


def source_of(given: Any) -> Source:
    if isinstance(given, str | os.PathLike):
        return Source(os.fsdecode(given))
    if is_a(given, "pandas", "DataFrame", "Series"):
        return _of_pandas(given)
    if is_a(given, "numpy", "ndarray"):
        return _of_array(given)
    if is_a(given, "pyarrow", "Array"):
        given = sys.modules["pyarrow"].chunked_array([given])
    if hasattr(given, "__arrow_c_stream__"):
        is_flat = is_a(given, "pyarrow", "ChunkedArray") or is_a(given, "polars", "Series")
        if (
            is_flat
            and str(given.type if hasattr(given, "type") else given.dtype)[:6].lower() == "struct"
        ):
            is_flat = False
        return Source(export=given.__arrow_c_stream__, is_flat=is_flat)
    if isinstance(given, Mapping) and all(map(_is_column, given.values())):
        return _of_rows(zip(*given.values(), strict=True), list(given))
    if isinstance(given, Iterable) and not isinstance(
        given, bytes | bytearray | Mapping | io.IOBase
    ):
        return _of_iterable(given)
    raise TypeError(f"a {type(given).__name__} is no source: give a URI, a path, a table or rows")


def _is_column(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)

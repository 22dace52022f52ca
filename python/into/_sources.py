"""What the engine is told of a source: a URI, or an object that stands behind `-`."""

import contextlib
import dataclasses
import io
import itertools
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from typing import IO, Any

from . import _rows
from ._native import Call, Report, conclude


@dataclasses.dataclass
class Source:
    uri: str = "-"
    options: Report = dataclasses.field(default_factory=dict)
    file: IO[bytes] | None = None
    export: Callable[[], object] | None = None  # gives the capsule of an Arrow stream
    is_flat: bool = False  # single values, not records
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


def is_a(value: object, module: str, *names: str) -> bool:
    """Without importing the module: if nobody has, the value is none of its."""
    found = sys.modules.get(module)
    return found is not None and isinstance(value, tuple(getattr(found, name) for name in names))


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
    options = {"from-names": list(names)} if names else {}
    return _spooled("python", lambda to: _rows.write(rows, to), options=options, is_flat=is_flat)


def _of_tables(tables: Iterable[Any]) -> Source:
    """A folder of files, whose types the engine unites."""
    folder = tempfile.TemporaryDirectory(prefix="into-")
    for number, table in enumerate(tables):
        source_of(table).convert(Call(), f"{folder.name}/{number:012}.arrow", {})
    return Source(folder.name + "/", folder=folder)


def _of_iterable(items: Iterable[Any]) -> Source:
    rest = iter(items)
    start = list(itertools.islice(rest, 1))
    first, rows = start[0] if start else (), itertools.chain(start, rest)
    if _is_table(first):
        return _of_tables(rows)
    if type(first) in (tuple, list, dict):
        return _of_rows(rows)
    if isinstance(first, Mapping):
        return _of_rows(map(dict, rows))
    if dataclasses.is_dataclass(first):
        return _of_rows(map(dataclasses.asdict, rows))
    if is_a(first, "numpy", "ndarray"):
        return _of_rows(map(tuple, rows))
    if not _rows.is_record(first):
        return _of_rows(rows, is_flat=True)
    return _of_rows(
        map(tuple, rows), first.keys() if hasattr(first, "keys") else getattr(first, "_fields", ())
    )


def _of_pandas(frame: Any) -> Source:
    """An index counts as columns if it has names, or holds something other than integers."""
    is_flat = frame.ndim == 1
    frame = frame.to_frame(frame.name or "column_1") if is_flat else frame
    is_named = any(name is not None for name in frame.index.names)
    if is_named or (len(frame) and frame.index.dtype.kind not in "iu"):
        frame, is_flat = frame.reset_index(), False
    if find_spec("pyarrow"):
        import pyarrow

        # PyArrow would cut a datetime among dates, so mixed objects go by the engine's rules.
        objects = [column for _, column in frame.items() if column.dtype == "object"]
        if all(len(set(map(type, column.dropna()))) <= 1 for column in objects):
            with contextlib.suppress(pyarrow.ArrowException, OverflowError):
                table = pyarrow.Table.from_pandas(frame, preserve_index=False)
                return Source(export=table.__arrow_c_stream__, is_flat=is_flat)
    return _of_rows(frame.itertuples(index=False, name=None), list(map(str, frame.columns)))


def source_of(given: Any) -> Source:
    if isinstance(given, str | os.PathLike):
        return Source(os.fsdecode(given))
    if is_a(given, "pandas", "DataFrame", "Series"):
        return _of_pandas(given)
    if is_a(given, "numpy", "ndarray"):
        is_flat = given.ndim == 1 and given.dtype.names is None
        return _spooled("npy", lambda to: sys.modules["numpy"].save(to, given), is_flat=is_flat)
    if is_a(given, "pyarrow", "Array"):
        given = sys.modules["pyarrow"].chunked_array([given])
    if hasattr(given, "__arrow_c_stream__"):
        is_flat = is_a(given, "pyarrow", "ChunkedArray") or is_a(given, "polars", "Series")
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

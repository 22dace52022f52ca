"""Objects that are made of a source."""

import contextlib
import socket
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

from . import _rows
from ._native import Call, Report, Stream, answer_of, conclude
from ._sources import Source


def row_lists(source: Source, call: Call, options: Report) -> Iterator[list[Any]]:
    """Python makes the objects of one frame while the engine reads on."""
    own = {"to": "python"} | (
        {"to-row-type": "value"}
        if source.is_flat and not {"add", "plan", "row-type"} & set(options)
        else {}
    )
    request = {"source": source.uri, "target": "-", "options": source.options | options | own}
    # A forked process would keep a pipe open, but a socket can be shut for all who have it.
    reading, writing = socket.socketpair()
    call.context.output = writing.fileno()

    def convert() -> Report:
        with writing:
            try:
                return source.attach(call).perform("convert", request)
            finally:
                writing.shutdown(socket.SHUT_WR)

    def abandon() -> None:
        if not call.is_forked():
            call.cancel()
            reading.shutdown(socket.SHUT_RDWR)
            with contextlib.suppress(BaseException):
                wait()

    wait = call.begin(convert)
    # This runs at exit too, while the thread can still end.
    stop = weakref.finalize(call, abandon)
    with reading, reading.makefile("rb") as frames:
        try:
            for rows in _rows.read(frames):
                yield rows
                call.refuse_forked()
            conclude(wait())
        finally:
            stop()


def whole_stream(source: Source, call: Call, options: Report) -> Stream:
    return source.attach(call).read(source.uri, source.options | options, whole=True)


def arrow_table(source: Source, call: Call, options: Report) -> Any:
    """`pyarrow.table()` would import pandas, which takes longer than most tables do."""
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(whole_stream(source, call, options)).read_all()


def array(source: Source, call: Call, options: Report) -> Any:
    with tempfile.TemporaryFile() as file:
        call.context.output, call.context.output_is_scratch = file.fileno(), True
        source.convert(call, "-", options | {"to": "npy"})
        file.seek(0)
        made = sys.modules["numpy"].load(file)
    names = list(made.dtype.names or ())
    return made[names[0]].copy() if source.is_flat and len(names) == 1 else made


def _is_marked(kind: Any) -> bool:
    return hasattr(kind, "extension_name") or any(
        _is_marked(kind.field(i).type) for i in range(kind.num_fields)
    )


def _decoded(value: Any, kind: Any) -> Any:
    """With the values that its JSON texts stand for."""
    if value is None:
        return None
    if getattr(kind, "extension_name", "") == "arrow.json":
        return _rows.json_value(value)
    if hasattr(kind, "extension_name") or not kind.num_fields:
        return value
    if isinstance(value, dict):
        return {each.name: _decoded(value[each.name], each.type) for each in kind}
    if isinstance(value, tuple):
        return tuple(_decoded(each, kind.field(i).type) for i, each in enumerate(value))
    return [_decoded(each, kind.field(0).type) for each in value]


def _frame_of(table: Any, may_have_nulls: Callable[[int], bool]) -> Any:
    """pandas would turn integers with nulls into floats, so those get its nullable types."""
    import pandas
    import pyarrow

    def nullable(kind: Any) -> Any:
        return pandas.api.types.pandas_dtype(
            str(kind).replace("bool", "boolean").replace("uint", "UInt").replace("int", "Int")
        )

    gappy = [
        i
        for i, kind in enumerate(table.schema.types)
        if (pyarrow.types.is_integer(kind) or kind == pyarrow.bool_()) and may_have_nulls(i)
    ]
    # PyArrow has no pandas type for JSON and UUIDs.
    marked = [i for i, kind in enumerate(table.schema.types) if _is_marked(kind)]
    others = table.drop_columns([table.column_names[i] for i in gappy + marked])
    frame = others.to_pandas(split_blocks=True, integer_object_nulls=True)
    if not gappy and not marked:
        return frame
    parts = [frame, table.select(gappy).to_pandas(types_mapper=nullable)]
    for i in marked:
        values = [_decoded(each, table.field(i).type) for each in table.column(i).to_pylist()]
        parts.append(pandas.Series(values, name=table.column_names[i], dtype=object))
    return pandas.concat(parts, axis=1)[table.column_names]


def frame(source: Source, call: Call, options: Report) -> Any:
    if find_spec("pyarrow"):
        table = arrow_table(source, call, options)
        return _frame_of(table, lambda i: bool(table.column(i).null_count))
    raise ImportError("a pandas data frame is made through PyArrow: install pyarrow")


def tables(source: Source, call: Call, options: Report, row_count: int) -> Iterator[Any]:
    """PyArrow tables of so many rows. Of a source without rows, one that is empty."""
    import pyarrow

    stream = source.attach(call).read(source.uri, source.options | options, whole=False)
    try:
        schema = pyarrow.schema(stream.schema())
        waiting, ended, is_first = pyarrow.Table.from_batches([], schema), False, True

        def take_batches() -> tuple[list[Any], bool]:
            batches, count = [], len(waiting)
            while count < row_count and (batch := stream.next()):
                batches.append(pyarrow.record_batch(batch))
                count += len(batches[-1])
            return batches, count < row_count

        while not ended:
            batches, ended = call.begin(take_batches)()
            if ended:
                conclude(answer_of(stream))
            waiting = pyarrow.Table.from_batches(waiting.to_batches() + batches, schema)
            while len(waiting) >= row_count or (ended and (len(waiting) or is_first)):
                yield waiting.slice(0, row_count)
                call.refuse_forked()
                waiting, is_first = waiting.slice(row_count), False
    finally:
        call.cancel()
        stream.forget() if call.is_forked() else stream.close()


def chunk_frame(table: Any, first_row: int) -> Any:
    """Its types must not depend on where the nulls are."""
    made = _frame_of(table, lambda i: bool(table.schema.field(i).nullable))
    made.index += first_row
    return made

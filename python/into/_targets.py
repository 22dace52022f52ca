"""Objects that are made of a source."""

import os
import sys
import tempfile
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
    reading, call.context.output = os.pipe()

    def convert() -> Report:
        try:
            return source.attach(call).perform("convert", request)
        finally:
            os.close(call.context.output)

    wait = call.begin(convert)
    try:
        with open(reading, "rb") as pipe:
            yield from _rows.read(pipe)
    except BaseException:
        call.cancel()
        wait()
        raise
    conclude(wait())


def whole_stream(source: Source, call: Call, options: Report) -> Stream:
    return source.attach(call).read(source.uri, source.options | options, whole=True)


def array(source: Source, call: Call, options: Report) -> Any:
    with tempfile.TemporaryFile() as file:
        call.context.output, call.context.output_is_scratch = file.fileno(), True
        source.convert(call, "-", options | {"to": "npy"})
        file.seek(0)
        made = sys.modules["numpy"].load(file)
    names = list(made.dtype.names or ())
    return made[names[0]].copy() if source.is_flat and len(names) == 1 else made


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
    others = table.drop_columns([table.column_names[i] for i in gappy])
    frame = others.to_pandas(split_blocks=True, integer_object_nulls=True)
    if not gappy:
        return frame
    return pandas.concat([frame, table.select(gappy).to_pandas(types_mapper=nullable)], axis=1)[
        table.column_names
    ]


def frame(source: Source, call: Call, options: Report) -> Any:
    if find_spec("pyarrow"):
        import pyarrow

        table = pyarrow.table(whole_stream(source, call, options))
        return _frame_of(table, lambda i: bool(table.column(i).null_count))
    raise ImportError("a pandas data frame is made through PyArrow: install pyarrow")


def tables(source: Source, call: Call, options: Report, row_count: int) -> Iterator[Any]:
    """PyArrow tables of so many rows. Of a source without rows, one that is empty."""
    import pyarrow

    stream = source.attach(call).read(source.uri, source.options | options, whole=False)
    try:
        schema = pyarrow.schema(stream.schema())
        waiting, ended, is_first = schema.empty_table(), False, True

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
                waiting, is_first = waiting.slice(row_count), False
    finally:
        call.cancel()
        stream.close()


def chunk_frame(table: Any) -> Any:
    """Its types must not depend on where the nulls are."""
    return _frame_of(table, lambda i: bool(table.schema.field(i).nullable))

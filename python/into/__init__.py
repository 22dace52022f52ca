"""Moves a table between any two of: files, databases, lists, arrays and data frames.

>>> from into import into
>>> into("accounts.parquet", "accounts.csv")
>>> into(pandas.DataFrame, "postgresql://host/db::accounts", where="balance > 0")

Options are those of the command, with underscores for hyphens.
"""

import collections.abc
import contextlib
import itertools
import os
import sys
import tempfile
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar, overload

from . import _targets
from ._native import Call, Report, conclude, library
from ._sources import Source, source_of
from .errors import (
    DataError,
    DeniedError,
    DoesNotFitError,
    IntoError,
    LimitError,
    NoRouteError,
    Note,
    NotFoundError,
    TargetExistsError,
    TransferError,
    UsageError,
)

__all__ = [
    "Chunks",
    "DataError",
    "DeniedError",
    "DoesNotFitError",
    "IntoError",
    "LimitError",
    "NoRouteError",
    "NotFoundError",
    "Note",
    "TargetExistsError",
    "TransferError",
    "UsageError",
    "chunks",
    "discover",
    "drop",
    "into",
    "odo",
    "route",
    "run",
    "version",
]

T = TypeVar("T")
Location = str | os.PathLike[str]


class _Options:
    """A call's keywords: the engine's options, and the few that are the package's."""

    def __init__(self, given: dict[str, Any]) -> None:
        given = dict(given)
        self.progress = given.pop("progress", None)
        self.server = given.pop("server", None)
        self.token = given.pop("token", None)
        self.engine = {
            name.rstrip("_").replace("_", "-"): value
            if name == "schema" and isinstance(value, list | dict)
            else _plain(value)
            for name, value in given.items()
        }

    def call(self) -> Call:
        return Call(self.progress, self.server, self.token)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [
            f"{name}={str(each).lower() if isinstance(each, bool) else each}"
            for name, each in value.items()
        ]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return repr(value)
    return os.fsdecode(value) if isinstance(value, os.PathLike) else value


class Chunks(Generic[T]):
    """A table as a series of frames with one schema. Each walk reads its source anew."""

    def __init__(self, kind: type[T], source: Source, options: _Options, row_count: int) -> None:
        self._kind, self._source, self._options, self._row_count = kind, source, options, row_count
        self._schema: object = None

    def _tables(self) -> Iterator[Any]:
        for table in _targets.tables(
            self._source, self._options.call(), self._options.engine, self._row_count
        ):
            self._schema = table.schema if self._schema is None else self._schema
            if table.schema != self._schema:
                raise DataError("the source's columns have changed since the first walk")
            yield table

    def __iter__(self) -> Iterator[T]:
        is_frame = _is_kind(self._kind, "pandas", "DataFrame")
        for number, table in enumerate(self._tables()):
            if is_frame:
                yield _targets.chunk_frame(table, number * self._row_count)
            else:
                yield into(self._kind, table)


class _ChunksOf(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self.kind = kind


def chunks(kind: type[T]) -> _ChunksOf[T]:
    """The target for a table in parts of `chunksize` rows: `into(chunks(DataFrame), uri)`."""
    return _ChunksOf(kind)


def _is_kind(target: object, module: str, name: str) -> bool:
    return target is getattr(sys.modules.get(module), name, None)


def _source_of(given: Any) -> Source:
    return source_of(given._tables() if isinstance(given, Chunks) else given)


def _through_file(source: Source, options: _Options) -> Source:
    """Between objects and a daemon, rows travel as an Arrow file."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    call = options.call()
    call.context.output, call.context.output_is_scratch = file.fileno(), not options.server
    source.convert(call, "-", options.engine | {"to": "arrows"})
    return Source(options={"from": "arrows"}, file=file, is_flat=source.is_flat)


def _name_tuples(rows: Source, target: str, options: _Options) -> None:
    """The engine gives them the names of a target with declared columns, which text lacks."""
    given = options.engine
    appends = given.get("append") or given.get("if-exists") == "append"
    if not (rows.lacks_names and appends) or {"names", "from-names"} & set(given):
        return
    there = {"server": options.server, "token": options.token, "from": given.get("to")}
    with contextlib.suppress(IntoError):
        edges = route(target, "any.arrow", **there)["route"]
        if {edge["from"] for edge in edges} & {"csv", "tsv", "json", "jsonl", "xml", "xlsx"}:
            call = options.call()
            request = {"source": target, "options": {"from": there["from"]}}
            found = call.begin(lambda: call.perform("discover", request))()
            rows.options["from-names"] = [column["name"] for column in found.get("schema", ())]


def _split_options(given: Report, names: set[str]) -> tuple[Report, Report]:
    """Those with these names, and the others."""
    chosen = {name: value for name, value in given.items() if name.removeprefix("to-") in names}
    return chosen, {name: value for name, value in given.items() if name not in chosen}


def _make(target: Any, source: Source, options: _Options) -> Any:
    call, given = options.call(), options.engine
    if isinstance(target, list | set) or target in (list, tuple, set, frozenset):
        rows = itertools.chain.from_iterable(_targets.row_lists(source, call, given))
        if isinstance(target, type):
            return target(rows)
        # Nothing is added unless all of it has come.
        target.extend(list(rows)) if isinstance(target, list) else target.update(set(rows))
        return target
    if target in (collections.abc.Iterator, typing.Iterator, iter):
        lists = _targets.row_lists(source, call, given)
        # Taking the first at once shows a failure here, and not where the rows are used.
        return itertools.chain(next(lists, ()), itertools.chain.from_iterable(lists))
    if _is_kind(target, "numpy", "ndarray"):
        return _targets.array(source, call, given)
    if _is_kind(target, "pandas", "DataFrame"):
        return _targets.frame(source, call, given)
    if _is_kind(target, "pyarrow", "Table"):
        return _targets.arrow_table(source, call, given)
    if _is_kind(target, "polars", "DataFrame"):
        return target(_targets.whole_stream(source, call, given))
    raise TypeError(f"{target!r} is no type of a target")


@overload
def into(target: Location, source: Any, **options: Any) -> Report: ...
@overload
def into(target: _ChunksOf[T], source: Any, **options: Any) -> Chunks[T]: ...
@overload
def into(target: type[T], source: Any, **options: Any) -> T: ...
@overload
def into(target: T, source: Any, **options: Any) -> T: ...
def into(target: Any, source: Any, **options: Any) -> Any:
    """Moves the source into the target.

    A URI or path is written, and the report is returned. A type gives a new object. A list or set
    is added to, and returned.
    """
    is_location = isinstance(target, str | os.PathLike)
    if (
        not is_location
        and not isinstance(target, type | list | set | _ChunksOf)
        and not callable(target)
    ):
        raise TypeError(
            f"a {type(target).__name__} cannot be added to: give its type, for a new one"
        )
    row_count = options.pop("chunksize", 65536) if isinstance(target, _ChunksOf) else 1
    if row_count < 1:
        raise ValueError("chunksize must be at least 1")
    asked, rows = _Options(options), _source_of(source)
    if is_location:
        _name_tuples(rows, os.fsdecode(target), asked)
        if asked.server and not isinstance(source, str | os.PathLike) and not rows.file:
            rows = _through_file(rows, _Options({}))
        return rows.convert(asked.call(), os.fsdecode(target), asked.engine)
    if asked.engine.get("dry-run"):
        raise UsageError("a dry run gives no rows")
    if asked.server and isinstance(source, str | os.PathLike):
        here, asked.engine = _split_options(asked.engine, {"row-type", "fill-nulls"})
        rows, asked = _through_file(rows, asked), _Options(here)
    asked.server = None
    if not isinstance(target, _ChunksOf):
        return _make(target, rows, asked)
    if rows.export and not hasattr(source, "__len__"):
        rows = _through_file(rows, _Options({}))
    return Chunks(target.kind, rows, asked, row_count)


def odo(source: Any, target: Any, **options: Any) -> Any:
    """into(), with the source first."""
    return into(target, source, **options)


def _perform(
    command: str, request: Report, asked: _Options, source: Source | None = None
) -> Report:
    rows = source or Source()
    call = rows.attach(asked.call())
    request = request | {"options": rows.options | asked.engine}
    return conclude(call.begin(lambda: call.perform(command, request))())


def discover(source: Any, **options: Any) -> Report:
    """The source's `schema` and `dialect`; for a database without a table, its `items`."""
    rows, asked = _source_of(source), _Options(options)
    if not isinstance(source, str | os.PathLike):
        asked.server = None
    return _perform("discover", {"source": rows.uri}, asked, rows)


def route(source: Location, target: Location, **options: Any) -> Report:
    """The edges that a conversion would take. It touches no data."""
    return _perform(
        "route", {"source": os.fsdecode(source), "target": os.fsdecode(target)}, _Options(options)
    )


def drop(target: Location, **options: Any) -> Report:
    """Deletes a file, a data set or a table."""
    return _perform("drop", {"target": os.fsdecode(target)}, _Options(options))


def run(plan: Location, **options: Any) -> Report:
    """Runs the plan in a file of YAML or JSON."""
    with open(plan, encoding="utf-8") as file:
        return _perform("run", {"plan": file.read()}, _Options(options))


def version() -> str:
    """Of the library."""
    return str(library().into_version().decode())

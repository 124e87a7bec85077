"""Merges reports, and finds what has changed between two."""

import os
from collections.abc import Iterable, Mapping

from . import _native
from ._layers import Patterns
from ._named import as_list
from ._native import Diff, Report

Source = Report | str | os.PathLike[str]


def merge(
    reports: Iterable[Source] | Mapping[str, Source],
    *,
    jobs: Patterns = (),
    require: Patterns = (),
    allow_copies: bool = False,
) -> Report:
    """Joins the reports of shards into the one that a single run would have given.

    Args:
        reports: Reports, or the paths of JSON ones. A mapping's keys stand for their files' names.
        jobs: For several jobs, the names of all that must be there. A job is named by its label
            "job", or else by its file.
        require: Further gates on the merged total.
        allow_copies: Takes shards that read their own copies of the files.

    Raises:
        InvalidArgumentError: A shard or job is missing, repeated or foreign.
    """
    if isinstance(reports, Report | str | os.PathLike):
        reports = [reports]
    if isinstance(reports, Mapping):
        sources = [(f"{name}.json", _loaded(each)) for name, each in reports.items()]
        named: list[tuple[bytes, Report | None]] = [(os.fsencode(n), r) for n, r in sources]
    else:
        named = [
            (b"report %d" % index, each) if isinstance(each, Report) else (os.fsencode(each), None)
            for index, each in enumerate(reports)
        ]
    return _native.merge(named, as_list(jobs), as_list(require), bool(allow_copies))


def diff(old: Source, new: Source, *, drift: float = _native.DEFAULT_DRIFT) -> Diff:
    """Lists the tensors that newly fail, newly pass, appeared, vanished or drifted, worst first.

    The result is true unless one newly fails, newly errs or has vanished.

    Args:
        old: The earlier report, or the path of a JSON one.
        new: The later one.
        drift: A tensor has drifted if its share of a limit has grown by this part of itself, or
            of the room that was left.
    """
    return _native.diff(_loaded(old), _loaded(new), drift)


def _loaded(source: Source) -> Report:
    return source if isinstance(source, Report) else Report.load(source)

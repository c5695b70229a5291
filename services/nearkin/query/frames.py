"""Results as pandas data frames. pandas is optional, and slow to import."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

from nearkin.errors import MissingLibraryError

Frame: TypeAlias = Any  # a pandas.DataFrame


def frame_of(rows: Iterable[Sequence[Any]], types: Mapping[str, Any]) -> Frame:
    """`types` has each column's name and dtype, so that an empty frame has them too. None leaves a dtype to pandas."""
    try:
        import pandas  # type: ignore[import-untyped]
    except ImportError as error:
        raise MissingLibraryError("to_frame() needs pandas; install it with `pip install pandas`") from error
    rows = list(rows)
    columns = (list(map(itemgetter(at), rows)) for at in range(len(types)))  # zip would make an iterator for each row
    return pandas.DataFrame(
        {name: pandas.Series(column, dtype=kind) for (name, kind), column in zip(types.items(), columns, strict=True)}
    )

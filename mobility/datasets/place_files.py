"""A file of places: venues by id, or points of interest that describe cells and polygons."""

import numpy as np
import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing.columns import guess_columns, quoted_list, simplified
from mobility.datasets.parsing.formats import read_tables
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.positions import coordinates, unnamed_axes
from mobility.datasets.parsing.values import categories, ids
from mobility.datasets.readers.base import ImportInput


def read_places(source: ImportInput, by_id: bool) -> pd.DataFrame:
    """The columns id, name and category (missing where not given), x and y."""
    parts, options = [], ImportOptions(units=source.options.get("units"))
    for file in source.place_files:
        for table in read_tables(file, {}, Ledger()):
            columns, titles = guess_columns(table.header), [simplified(title) for title in table.header]
            if "id" in titles:
                columns.setdefault("place", titles.index("id"))
            x, y = coordinates(table, columns, options)
            if by_id:
                source.ledger.unnamed_axes = source.ledger.unnamed_axes or unnamed_axes(
                    table, columns, options
                )
            if "place" not in columns if by_id else "category" not in columns or np.isnan(x).all():
                needed = "an id column" if by_id else "the columns lat, lon and category"
                raise MobilityError(
                    f"As a file of places, {file.name} needs {needed}. It has {quoted_list(table.header)}. "
                    f"Rename them, or leave out {option('places')}."
                )
            part = pd.DataFrame({"x": x, "y": y})
            for field, column in (("place", "id"), ("name", "name"), ("category", "category")):
                text = table.column(columns[field]) if field in columns else None
                tidy = {"place": ids, "category": categories}.get(field, lambda text: text)
                part[column] = None if text is None else tidy(text).to_pandas()
            parts.append(part.replace("", None))
    return pd.concat(parts, ignore_index=True)

"""One user, place or category that is written in two ways would be counted as two."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Texts
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.values import MISSING


def with_one_spelling(labels: "pd.Series[str]", ledger: Ledger) -> "pd.Series[str]":
    """Spellings that no eye can tell apart become the first of them. Ids that merely look alike are noted."""
    field, written = labels.name, labels.cat.categories.to_numpy(object)
    seen = pa.array(written, pa.string())
    if not pc.all(pc.ascii_is_printable(seen)).as_py() or pc.any(pc.match_substring(seen, "  ")).as_py():
        seen = pc.replace_substring_regex(pc.utf8_normalize(seen, "NFD"), r"\p{Cf}", "")
        seen = pc.utf8_trim_whitespace(pc.replace_substring_regex(seen, r"[\p{Z}\p{Cc}]+", " "))
        if (first := _first_alike(written, seen)) is not None:
            labels = labels.map(dict(zip(written, first, strict=True))).astype("category")
            example = first[(first != written).argmax()][:40]
            ledger.note(
                f"The {field} {example!r}, and any other spelt in ways that look the same, counts once."
            )
            written = first
    if field == "category":
        return labels
    if (first := _first_alike(written, pc.utf8_ltrim(pc.utf8_lower(seen), "0"))) is not None:
        at = ((first != written) & (first != "") & (written != "")).argmax()
        if first[at] != written[at]:
            ledger.note(
                f"Ids are kept as written, so the {field} {first[at][:40]!r} is not {written[at][:40]!r}."
            )
    if field == "user" and len(word := seen.filter(pc.match_substring_regex(seen, f"(?i)^({MISSING})$"))):
        ledger.note(f"{word[0].as_py()!r} was read as one user. If it stands for none, empty those cells.")
    return labels


def _first_alike(written: Texts, keys: pa.Array) -> Texts | None:
    """For each text, the first with the same key. None if no two share one."""
    if pc.count_distinct(keys).as_py() == len(keys):
        return None
    return written[pc.index_in(keys, keys).to_numpy()]

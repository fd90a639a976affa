"""Categories from a column's values, in an order that does not depend on the rows'."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from causecast_models.arrays import Ints
from causecast_models.tables.cells import distinct_text, whole_as_integers
from causecast_models.tables.names import fold


@dataclass(frozen=True)
class Labels:
    """A column of categories: `names[codes[row]]`, with -1 for a missing value."""

    codes: Ints
    names: tuple[str, ...]


def encode_labels(values: pa.ChunkedArray, *, as_spelled: bool) -> tuple[Labels, list[str]]:
    """The labels, each in its commonest spelling, and the rarer spellings merged into them."""
    texts, indices = distinct_text(whole_as_integers(values))
    codes = np.asarray(indices.fill_null(-1))
    # A spreadsheet saves the code 7 as 7.0.
    spellings = [re.sub(r"^(-?\d+)[.,]0$", r"\1", unicodedata.normalize("NFC", t)) for t in texts]
    keys = [(fold(spelling), spelling * as_spelled) for spelling in spellings]
    uses = np.bincount(codes[codes >= 0], minlength=len(spellings))
    groups: dict[tuple[str, str], list[int]] = {key: [] for key in sorted(set(keys))}
    for code in sorted(range(len(spellings)), key=lambda c: (-uses[c], spellings[c])):
        groups[keys[code]].append(code)
    renumbered = np.full(len(spellings) + 1, -1)
    names, merged = [], []
    for position, group in enumerate(groups.values()):
        renumbered[group] = position
        names.append(spellings[group[0]])
        merged += [spellings[code] for code in group if spellings[code] != names[-1]]
    return Labels(renumbered[codes], tuple(names)), merged

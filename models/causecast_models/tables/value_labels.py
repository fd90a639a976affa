"""Codes that a Stata, SPSS or SAS file labels, such as 1 for "treated"."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.tables.cells import is_text
from causecast_models.tables.names import fold
from causecast_models.tables.spelling import VALUE_LABELS

CONTROLS = {"control", "controls", "control group", "placebo", "untreated", "not treated", "no"}
"""Labels on which the code 1 cannot mean "treated" or "it happened"."""


class ValueLabels(dict[float | str, str]):
    """Each code's label."""

    @classmethod
    def of(cls, field: pa.Field) -> "ValueLabels":
        """Two codes with one label stay apart, as two counties of one name must."""
        pairs = json.loads((field.metadata or {}).get(VALUE_LABELS, "[]"))
        # A text among the codes of a numeric column is one of Stata's missing values, .a to .z.
        pairs = [pair for pair in pairs if isinstance(pair[0], str) == is_text(field)]
        labels = {code: label.strip() for code, label in pairs if label.strip()}
        uses = Counter(map(fold, labels.values()))
        return cls(
            (code, label if uses[fold(label)] == 1 else f"{label} ({_spell(code)})")
            for code, label in labels.items()
        )

    def are_categories(self, codes: pa.ChunkedArray) -> bool:
        """If most codes that occur are labelled, and not just a top code or a scale's ends."""
        present = pc.unique(codes).drop_null().to_pylist()
        labelled = sum(code in self for code in present)
        return labelled == len(present) > 0 or (labelled > 2 and 3 * labelled > 2 * len(present))

    def apply(self, codes: pa.ChunkedArray) -> pa.ChunkedArray:
        present = pc.unique(codes).drop_null()
        names = [self.get(code) or _spell(code) for code in present.to_pylist()]
        return pc.take(pa.array(names, pa.large_string()), pc.index_in(codes, value_set=present))


def _spell(code: float | str) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"

"""A digest of what a table says, whatever its format and the order of its rows and columns."""

import hashlib
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causecast_models.tables.spelling import Spelling

MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
"""SplitMix64's. Multiplying and shifting ties each cell to the rest of its row."""
MIDNIGHT = r"[ T]00:00:00(\.0+)?$"


def fingerprint(table: pa.Table) -> str:
    """The sum of the rows' hashes, so a repeated row counts each time. It tells accidents apart,
    and is no defence against a forger. Batches' fingerprints are stored, so it must not change."""
    names, total = sorted(table.column_names), 0
    for batch in table.to_batches():
        rows = np.zeros(len(batch), np.uint64)
        for name in names:
            rows = (rows ^ _hashes(batch[name])) * MULTIPLIER
            rows ^= rows >> np.uint64(31)
        total += int(rows.sum())
    stated = Spelling.of(table)
    about = [names, total % 2**64, stated.decimal, stated.date_order, stated.date_format]
    return hashlib.sha256(json.dumps(about).encode()).hexdigest()


def _hashes(column: pa.Array) -> np.ndarray:
    """Of each cell as text, so that a frame and its CSV agree."""
    if pa.types.is_nested(column.type):  # The reader keeps nothing of lists and structs.
        column = pa.nulls(len(column))
    text = column.cast(pa.large_string(), safe=False).fill_null("").view(pa.large_binary())
    cells = text.dictionary_encode()
    distinct = pc.replace_substring_regex(cells.dictionary, MIDNIGHT, "").to_pylist()
    digests = b"".join(hashlib.blake2b(cell, digest_size=8).digest() for cell in distinct)
    return np.frombuffer(digests, "<u8").take(np.asarray(cells.indices, np.intp))

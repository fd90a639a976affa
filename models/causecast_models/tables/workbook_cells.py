"""A script that turns a workbook on its input into one sheet's tab-separated text.

It runs as a process of its own, under a memory limit: the reader lays a sheet out in full, so one
stray cell in the far corner would otherwise take the server down. It imports nothing of ours.
"""

import contextlib
import csv
import io
import json
import resource
import sys

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def spell(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
        # Write 1.234 as 1.2340, in which the point cannot be a thousands separator.
        return (text + "0" * (len(text.partition(".")[2]) == 3)).replace(".", decimal or ".")
    return str(cell)


def main(wanted: str, decimal: str, max_bytes: int, memory: int) -> None:
    """The first line of output gives the sheet that was read, if any, and all the candidates."""
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted:
        chosen = [sheet.name for sheet in sheets if sheet.name.casefold() == wanted.casefold()]
    else:
        sheets = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        # A sheet of one column is a cover or some notes, if there is any other.
        widths = {sheet.name: book.get_sheet_by_name(sheet.name).width for sheet in sheets}
        least = min(max(widths.values(), default=0), 2) or 1
        chosen = [name for name, width in widths.items() if width >= least]
    output = io.TextIOWrapper(sys.stdout.buffer, "utf-8", errors="replace", newline="")
    output.write(json.dumps([chosen, [sheet.name for sheet in sheets]]) + "\n")
    if len(chosen) == 1:
        writer = csv.writer(output, delimiter="\t", lineterminator="\n")
        for row in book.get_sheet_by_name(chosen[0]).iter_rows():
            max_bytes -= writer.writerow(spell(cell, decimal) for cell in row)
            if max_bytes < 0:
                break
    output.flush()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))

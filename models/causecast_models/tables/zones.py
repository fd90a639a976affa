"""Times that end in the abbreviation of a time zone, such as CET."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from causecast_models.errors import InvalidInput, quote

OFFSETS = {
    **{"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "JST": 9, "KST": 9, "HKT": 8, "SGT": 8},
    **{"AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10},
    **{"EST": -5, "EDT": -4, "MDT": -6, "PDT": -7, "AKST": -9, "AKDT": -8},
}
"""Hours east of UTC. Abbreviations with several meanings, such as CST and IST, are left out."""
_ABBREVIATION = re.compile(
    r"(.*:\d\d(?:\.\d+)?(?: ?[AaPp][Mm])?) ?([A-Z]{2,4}T|ME?S?[ZK])( \d{4})?"
)


def replace_abbreviations(values: list[str], column: str, timezone: str) -> list[str]:
    """An abbreviation that `timezone` itself uses is dropped, and any other becomes an offset."""
    matches = [_ABBREVIATION.fullmatch(value) for value in values]
    if not any(matches):
        return values
    seasons = [datetime(year, month, 1) for year in range(1980, 2031, 5) for month in (1, 7)]
    own = set(map(ZoneInfo(timezone).tzname, seasons)) if timezone else set()
    replaced = list(values)
    for position, match in enumerate(matches):
        if not match or match[2] == "GMT":
            continue
        time, name, year = match.groups("")
        if name not in own and not (timezone and name in OFFSETS):
            raise InvalidInput(
                "AMBIGUOUS_TIMEZONE",
                f"Column {quote(column)} has times such as {quote(match[0])}. Pass timezone, as "
                f"the name of a zone that uses {name}, in the form 'Europe/Paris'.",
                field="timezone",
            )
        replaced[position] = f"{time}{'' if name in own else f' {OFFSETS[name]:+03}:00'}{year}"
    return replaced

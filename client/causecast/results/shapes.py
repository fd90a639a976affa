"""Places as GeoJSON (RFC 7946): the user's own shapes, or the points and cells that a model
knows."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from causecast.arguments import File
from causecast.errors import Error
from causecast.exports import Rows
from causecast.wording import listed

Geometry = Mapping[str, Any]
Shapes = File | Mapping[str, Any]
"""A FeatureCollection, its file, or anything with `__geo_interface__`, such as a GeoDataFrame."""

MAX_BYTES = 200 * 2**20


def geometries(
    model: Mapping[str, Any], places: Sequence[str], shapes: Shapes | None
) -> dict[str, Geometry]:
    """By place, for those that have one. `model` is a forecaster's record."""
    if shapes is not None:
        return _matched(_features(shapes), places)
    height, width = model["cell_height"] / 2, model["cell_width"] / 2
    corners = [(-width, -height), (width, -height), (width, height), (-width, height)]
    return {
        one["location"]: {
            "type": "Polygon",
            "coordinates": [[[one["lon"] + x, one["lat"] + y] for x, y in [*corners, corners[0]]]],
        }
        if height
        else {"type": "Point", "coordinates": [one["lon"], one["lat"]]}
        for one in model["positions"]
    }


def feature_collection(rows: Rows, found: Mapping[str, Geometry]) -> dict[str, Any]:
    if rows and not any(row.get("location") in found for row in rows):
        message = "These places have no coordinates. Give their shapes, or train with locations."
        raise Error.invalid("INVALID_OPTION", message, "shapes")
    features = [
        {"type": "Feature", "geometry": found.get(row["location"]), "properties": dict(row)}
        for row in rows
    ]
    return {"type": "FeatureCollection", "features": features}


def rings(geometry: Geometry) -> Iterator[list[tuple[float, float]]]:
    """Outlines in longitude and latitude. A point is a ring of one."""
    kind, coordinates = geometry["type"], geometry.get("coordinates", [])
    for part in geometry.get("geometries", ()):
        yield from rings(part)
    if kind.startswith("Multi"):
        for part in coordinates:
            yield from rings({"type": kind.removeprefix("Multi"), "coordinates": part})
    elif coordinates:
        nested = {"Point": [[coordinates]], "LineString": [coordinates]}
        for ring in nested.get(kind) or coordinates:
            yield [(float(point[0]), float(point[1])) for point in ring]


def _features(shapes: Shapes) -> list[Any]:
    try:
        document = getattr(shapes, "__geo_interface__", shapes)
        if not isinstance(document, Mapping):
            if (path := Path(document).expanduser()).stat().st_size > MAX_BYTES:
                raise _invalid(f"are over {MAX_BYTES // 2**20} MiB. Simplify them")
            document = json.loads(path.read_bytes())
        features = [one for one in document["features"] if one["geometry"]]
        points = [point for one in features for ring in rings(one["geometry"]) for point in ring]
    except OSError as error:
        raise _invalid(f"cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _invalid("are not a GeoJSON FeatureCollection in UTF-8") from None
    if not all(abs(lon) <= 360 and abs(lat) <= 90 for lon, lat in points):
        raise _invalid("are not in longitude and latitude. Export them in WGS 84 (EPSG:4326)")
    return features


def _matched(features: list[Any], places: Sequence[str]) -> dict[str, Geometry]:
    """By whichever property, or the features' ids, names the most places."""
    known = {_key(place): place for place in places}
    by_property: dict[str, dict[str, list[Geometry]]] = defaultdict(lambda: defaultdict(list))
    for feature in features:
        for name, value in {"id": feature.get("id"), **(feature.get("properties") or {})}.items():
            if value is not None and (place := known.get(_key(value))):
                by_property[name][place].append(feature["geometry"])
    if not by_property:
        raise _invalid(f"have no property that names a place, such as {listed(places, 3)}")
    most = max(map(len, by_property.values()))
    best = {name: found for name, found in by_property.items() if len(found) == most}
    name = next((name for name in best if name.casefold() == "location"), next(iter(best)))
    if name.casefold() != "location" and any(found != best[name] for found in best.values()):
        raise _invalid(f"name the places by {listed(list(best))}, which differ. Call one location")
    return {
        place: parts[0] if len(parts) == 1 else {"type": "GeometryCollection", "geometries": parts}
        for place, parts in best[name].items()
    }


def _key(name: object) -> str:
    """Letter case, outer spaces and a code's leading zeros do not tell places apart."""
    plain = str(name).strip().casefold().removesuffix(".0")
    return plain.lstrip("0") if plain.isdigit() else plain


def _invalid(why: str) -> Error:
    return Error.invalid("INVALID_OPTION", f"The shapes {why}.", "shapes")

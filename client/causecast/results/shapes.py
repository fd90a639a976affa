"""Places as GeoJSON (RFC 7946): the user's own shapes, or the points and cells that a model
knows."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from causecast.arguments import File
from causecast.errors import Error
from causecast.exports import Rows
from causecast.wording import listed

Geometry = Mapping[str, Any]
Ring = list[tuple[float, float]]
Shapes = File | Mapping[str, Any]
"""A FeatureCollection, its file, or anything with `__geo_interface__`, such as a GeoDataFrame."""

MAX_BYTES = 200 * 2**20


def features(
    model: Mapping[str, Any], places: Sequence[str], shapes: Shapes | None
) -> dict[str, dict[str, Any]]:
    """Each place's `geometry` and any `id`, if it has one. `model` is a forecaster's record."""
    if shapes is not None:
        return _matched(_features(shapes), places)
    height, width = model["cell_height"] / 2, model["cell_width"] / 2
    found = {}
    for one in model["positions"]:
        lon, lat = one["lon"], one["lat"]
        west, east = max(lon - width, -180), min(lon + width, 180)
        south, north = max(lat - height, -90), min(lat + height, 90)
        corners = [[west, south], [east, south], [east, north], [west, north], [west, south]]
        kind, coordinates = ("Polygon", [corners]) if height else ("Point", [lon, lat])
        found[one["location"]] = {"geometry": {"type": kind, "coordinates": coordinates}}
    return found


def feature_collection(rows: Rows, found: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    if rows and not any(row.get("location") in found for row in rows):
        message = "These places have no coordinates. Give their shapes, or train with locations."
        raise Error.invalid("INVALID_OPTION", message, "shapes")
    shapes = {
        place: {**one, "geometry": _conforming(one["geometry"])} for place, one in found.items()
    }
    listing = [
        {
            "type": "Feature",
            **shapes.get(row["location"], {"geometry": None}),
            "properties": dict(row),
        }
        for row in rows
    ]
    return {"type": "FeatureCollection", "features": listing}


def rings(geometry: Geometry) -> Iterator[Ring]:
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


def _conforming(geometry: Geometry) -> Geometry:
    """Polygons as RFC 7946 has them: closed, wound by the right-hand rule, and cut at 180°."""
    parts = geometry.get("geometries") or [geometry]
    if not all(part["type"].endswith("Polygon") for part in parts):
        if "geometries" in geometry:
            return {"type": geometry["type"], "geometries": list(map(_conforming, parts))}
        return {"type": geometry["type"], "coordinates": geometry.get("coordinates", [])}
    polygons = []
    for part in parts:
        for polygon in [part["coordinates"]] if part["type"] == "Polygon" else part["coordinates"]:
            outlines = [_unwrapped(ring) for ring in polygon if ring]
            for turn in (0, -360, 360):
                pieces = [_within_180([(x + turn, y) for x, y in ring]) for ring in outlines]
                if pieces and _area(pieces[0]):
                    pieces = [ring for ring in pieces if _area(ring)]
                    polygons.append(
                        [_wound(ring, is_hole=at > 0) for at, ring in enumerate(pieces)]
                    )
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons}


def _unwrapped(points: Sequence[Sequence[float]]) -> Ring:
    """Closed, and with a step from 179 to -179 as one to 181. An edge along a pole stays."""
    ring, shift = [(points[0][0], points[0][1])], 0
    for before, (lon, lat, *_) in pairwise([*points, *points[: points[0] != points[-1]]]):
        if 180 < abs(step := lon - before[0]) < 360:
            shift -= 360 if step > 0 else -360
        ring.append((lon + shift, lat))
    return ring


def _within_180(ring: Ring) -> Ring:
    """The part from -180 to 180, by Sutherland and Hodgman's clipping."""
    for side in (1, -1):
        kept = []
        for (x, y), (next_x, next_y) in pairwise(ring):
            if side * x <= 180:
                kept.append((x, y))
            if (side * x - 180) * (side * next_x - 180) < 0:
                kept.append((180 * side, y + (next_y - y) * (180 * side - x) / (next_x - x)))
        ring = kept + kept[:1]
    return ring


def _area(ring: Ring) -> float:
    """Twice the signed area, which is positive if the ring runs anticlockwise."""
    return sum((x - next_x) * (y + next_y) for (x, y), (next_x, next_y) in pairwise(ring))


def _wound(ring: Ring, *, is_hole: bool) -> list[list[float]]:
    return [list(point) for point in (ring[::-1] if (_area(ring) > 0) == is_hole else ring)]


def _features(shapes: Shapes) -> list[Any]:
    try:
        document = getattr(shapes, "__geo_interface__", shapes)
        if not isinstance(document, Mapping):
            if (path := Path(document).expanduser()).stat().st_size > MAX_BYTES:
                raise _invalid(f"are over {MAX_BYTES // 2**20} MiB. Simplify them")
            document = json.loads(path.read_bytes())
        shaped = [one for one in document["features"] if one["geometry"]]
        points = [point for one in shaped for ring in rings(one["geometry"]) for point in ring]
    except OSError as error:
        raise _invalid(f"cannot be read: {error.strerror}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise _invalid("are not a GeoJSON FeatureCollection in UTF-8") from None
    if not all(abs(lon) <= 360 and abs(lat) <= 90 for lon, lat in points):
        raise _invalid("are not in longitude and latitude. Export them in WGS 84 (EPSG:4326)")
    return shaped


def _matched(shaped: list[Any], places: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By whichever property, or the features' ids, names the most places."""
    known = {_key(place): place for place in places}
    by_property: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for feature in shaped:
        for name, value in {"id": feature.get("id"), **(feature.get("properties") or {})}.items():
            if value is not None and (place := known.get(_key(value))):
                by_property[name][place].append(feature)
    if not by_property:
        raise _invalid(f"have no property that names a place, such as {listed(places, 3)}")
    most = max(map(len, by_property.values()))
    best = {name: found for name, found in by_property.items() if len(found) == most}
    name = next((name for name in best if name.casefold() == "location"), next(iter(best)))
    if name.casefold() != "location" and any(found != best[name] for found in best.values()):
        raise _invalid(f"name the places by {listed(list(best))}, which differ. Call one location")
    return {place: _joined(parts) for place, parts in best[name].items()}


def _joined(parts: list[Any]) -> dict[str, Any]:
    """One place's features as one, under the first one's id."""
    shapes = [
        one for part in parts for one in part["geometry"].get("geometries", [part["geometry"]])
    ]
    geometry = (
        shapes[0] if len(shapes) == 1 else {"type": "GeometryCollection", "geometries": shapes}
    )
    return {"geometry": geometry} | ({} if parts[0].get("id") is None else {"id": parts[0]["id"]})


def _key(name: object) -> str:
    """Letter case, outer spaces and a code's leading zeros do not tell places apart."""
    plain = str(name).strip().casefold().removesuffix(".0")
    return plain.lstrip("0") if plain.isdigit() else plain


def _invalid(why: str) -> Error:
    return Error.invalid("INVALID_OPTION", f"The shapes {why}.", "shapes")

"""Comparing a forecaster's versions, and promoting one only if it is no worse."""

from dataclasses import asdict

from causecast.v1 import forecasts_pb2 as pb
from causecast_models.errors import InvalidInput
from causecast_models.forecasting.serving.comparison import NO_WORSE, Comparison, compare
from causecast_models.progress import Progress
from causecast_server.errors import InUse
from causecast_server.forecasters import KIND
from causecast_server.forecasters.descriptions import answer_source
from causecast_server.forecasters.library import Library
from causecast_server.store import Store
from causecast_server.store.models import Version


def compare_versions(
    store: Store, library: Library, request: pb.CompareVersionsRequest, progress: Progress
) -> pb.VersionComparison:
    current = store.models.resolve(request.name, KIND)
    model = store.models.describe(request.name)
    judged = current.version if "@" in request.name else model.versions[-1].version
    against = request.against or model.version
    if judged == against:
        message = f"Version {judged} would be compared with itself. Retrain, or name another one."
        raise InvalidInput("INVALID_OPTION", message, field="against")
    (version, candidate), (_, baseline) = (
        store.models.use(f"{model.name}@{n}", KIND, lambda v: (v, library.live(v, progress)))
        for n in (judged, against)
    )
    found = compare(candidate, baseline, request.since)
    reply = as_message(found, version, against)
    reply.source.CopyFrom(answer_source(version, candidate.log))
    return reply


def promote_if_no_worse(store: Store, library: Library, name: str, progress: Progress) -> None:
    """Promoting the current version changes nothing, so a retry is safe."""
    if (version := store.models.resolve(name, KIND)).is_current:
        return
    request = pb.CompareVersionsRequest(name=name, against=version.current_version)
    found = compare_versions(store, library, request, progress)
    if found.verdict not in NO_WORSE:
        raise InUse("NOT_PROMOTED", f"{found.summary} Version {found.against} stays current.")
    store.models.restore(name, instead_of=found.against)


def as_message(found: Comparison, version: Version, against: int) -> pb.VersionComparison:
    fields, numbers = asdict(found), {"candidate": version.version, "baseline": against}
    for row in fields["rows"]:
        row["model"] = f"{version.model}@{numbers[row['model']]}"
    summary = found.summary(f"Version {version.version}", f"version {against}")
    return pb.VersionComparison(**fields, against=against, summary=summary)

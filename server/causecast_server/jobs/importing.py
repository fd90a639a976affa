"""Importing an exported model. It is tried in a worker, so a bad file cannot hurt the server."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from causecast.v1.models_pb2 import ImportModelHeader, Model
from causecast_models import archive
from causecast_models.errors import InvalidInput, Refusal
from causecast_server.bundles import Bundle
from causecast_server.jobs.job import Job, promotes
from causecast_server.store import Store, issued_forecasts
from causecast_server.store.database import Transaction
from causecast_server.store.models import Version
from causecast_server.store.names import check_key


def run(job: Job) -> None:
    header, store = ImportModelHeader.FromString(job.request), job.store
    upload: pa.Table = store.datasets.open(header.upload, "model").data
    try:
        bundle = Bundle.decode(upload["file"][0].as_py())
        TRIALS[bundle.kind](bundle)
    except Refusal:
        raise
    except Exception as error:
        raise InvalidInput("UNREADABLE_FILE", "This is not a whole exported model.") from error

    model_id = header.model_id or bundle.model_id
    contents = (*bundle.parts, *(one.content for one in bundle.issued))
    with store.database.transaction(*(content.data for content in contents)) as transaction:
        version = store.models.reserve(transaction, model_id, bundle.kind, promote=promotes(header))
        if bundle.kind == "forecaster":
            log_id = store.event_logs.create(
                transaction, model_id, transaction.written[1], bundle.batches
            )
            version = replace(version, event_log=log_id)
        store.models.add(transaction, version)
        _add_issued(store, transaction, version, bundle)
        model = Model(name=f"models/{model_id}", kind=bundle.kind, version=version.current_version)
        model.versions.add(version=version.version).create_time.GetCurrentTime()
        job.publish(transaction, model, made=version.name)


def _add_issued(store: Store, transaction: Transaction, version: Version, bundle: Bundle) -> None:
    """The exported record fills the gaps in the model's own, unless the import is a candidate."""
    recorded = store.issued_forecasts.record(version)
    for one, file in zip(bundle.issued, transaction.written[len(bundle.parts) :], strict=True):
        joins = one.is_recorded and version.is_current and one.origin not in recorded
        if one.is_own or joins:
            giver = version if one.is_own else replace(version, version=issued_forecasts.ELSEWHERE)
            issued_forecasts.add(transaction, giver, one.origin, file, was_current=joins)
        else:
            transaction.discarded.append(file)


def _try_forecaster(bundle: Bundle) -> None:
    from causecast_models.forecasting.data.log import EventLog
    from causecast_models.forecasting.model import Forecaster
    from causecast_models.forecasting.serving.live import LiveForecaster
    from causecast_models.forecasting.serving.monitoring import Issued

    model, log = (part.tobytes() for part in bundle.parts)
    live = LiveForecaster(archive.load(Forecaster, model), archive.load(EventLog, log))
    live.forecast()
    for one in bundle.issued:
        check_key(one.origin, "file")
        issued = archive.load(Issued, one.content.tobytes())
        live.distribution(issued.predicted[len(issued.places) - 1, 0, None])


def _try_effect_model(bundle: Bundle) -> None:
    from causecast_models.effects.individual.model import EffectModel

    (part,) = bundle.parts
    model = archive.load(EffectModel, part.tobytes())
    model.ensemble.estimate(model.layout.arrange(model.ranges.T))


def _try_network(bundle: Bundle) -> None:
    from causecast_models.networks.model import Network
    from causecast_server.networks import describe

    (part,) = bundle.parts
    model = archive.load(Network, part.tobytes())
    for network in (model, *model.refitted):
        network.expect(np.zeros((1, model.layout.width), np.float32))
    describe(Version("", 0, ""), model)


TRIALS = {"forecaster": _try_forecaster, "effect_model": _try_effect_model, "network": _try_network}

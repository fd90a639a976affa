"""Importing an exported model. It is tried in a worker, so a bad file cannot hurt the server."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from causecast.v1.models_pb2 import ImportModelHeader, Model
from causecast_models import archive
from causecast_models.errors import InvalidInput, Refusal
from causecast_server.bundles import Bundle
from causecast_server.jobs.job import Job
from causecast_server.store.models import Version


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
    with store.database.transaction(*(part.data for part in bundle.parts)) as transaction:
        version = Version(
            model_id,
            store.models.reserve(transaction, model_id, bundle.kind),
            transaction.written[0],
        )
        if bundle.kind == "forecaster":
            log_id = store.event_logs.create(
                transaction, model_id, transaction.written[1], bundle.batches
            )
            version = replace(version, event_log=log_id)
        store.models.add(transaction, version)
        model = Model(name=f"models/{model_id}", kind=bundle.kind, version=version.version)
        model.versions.add(version=version.version).create_time.GetCurrentTime()
        job.publish(transaction, model, made=version.name)


def _try_forecaster(bundle: Bundle) -> None:
    from causecast_models.forecasting.data.log import EventLog
    from causecast_models.forecasting.model import Forecaster
    from causecast_models.forecasting.serving.live import LiveForecaster

    model, log = (part.tobytes() for part in bundle.parts)
    LiveForecaster(archive.load(Forecaster, model), archive.load(EventLog, log)).forecast()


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

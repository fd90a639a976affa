import pytest

from causecast_models.simulation.city import City, Mechanism
from tests.models.forecasting.fitting import fit


@pytest.fixture(scope="session")
def city():
    """Rumours do nothing, but follow the same day's unrest."""
    return City(Mechanism(rows=4, columns=5, periods=760, echo=2.0, persistence=0.6, seed=2))


@pytest.fixture(scope="session")
def live(city):
    return fit(
        city.events,
        city.edges,
        treatments=city.treatments,
        timing={"rumour": "lagged"},
        horizon=2,
        train_until=city.date(719),
        bounds_weight=0.1,
    )

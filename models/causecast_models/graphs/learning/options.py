"""What a user may choose about learning a graph."""

from dataclasses import dataclass

from causecast_models.errors import InvalidInput, check_choice, check_range, invalid_option
from causecast_models.graphs.knowledge import Knowledge
from causecast_models.tables.audit import TableOptions

BY_TESTS = ("pc", "fci")
ALGORITHMS = ("order", "hc", "tabu", "mmhc", *BY_TESTS)
MAX_RESAMPLES = 1_000


@dataclass(frozen=True)
class LearningOptions(TableOptions):
    columns: tuple[str, ...] = ()
    algorithm: str = "order"
    score: str = ""
    """`bdeu` or `bic`. By default BDeu, if every variable is a category and none is a target."""
    prior_rows: float = 4
    """BDeu's equivalent sample size."""
    edge_penalty: float | None = None
    """Minus the log prior odds of an edge, by default the log of the number of variables. Without
    it, chance edges grow with the square of that number."""
    alpha: float = 0.01
    linear: bool = False
    """Take every relation between numbers to be a straight line."""
    bootstrap: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        if self.score:
            check_choice("score", self.score, ("bic", "bdeu"))
        if not 0 < self.alpha < 1:
            raise invalid_option("alpha", "is between 0 and 1")
        check_range("prior_rows", self.prior_rows, 0.001, 10**6)
        check_range("edge_penalty", self.edge_penalty, 0, 10**6)
        check_range("bootstrap", self.bootstrap, 0, MAX_RESAMPLES)
        check_range("seed", self.seed, 0)
        if self.algorithm in BY_TESTS and (self.score or self.edge_penalty is not None):
            option = "score" if self.score else "edge_penalty"
            raise invalid_option(option, f"has no part in {self.algorithm}, which runs tests")

    def check_honours(self, knowledge: Knowledge) -> None:
        by_tests, is_fci = self.algorithm in BY_TESTS, self.algorithm == "fci"
        one_way = any(edge.arrow == "->" for edge in knowledge.forbidden)
        for option, is_refused, why in (
            ("initial", by_tests and knowledge.initial, "it does not start from a graph"),
            ("targets", by_tests and knowledge.targets, "it has no penalty to lower"),
            ("targets", self.score == "bdeu" and knowledge.targets, "BDeu has no penalty to lower"),
            ("connected", is_fci and knowledge.connected, "any added edge would assert a cause"),
            ("forbidden", is_fci and one_way, "its arrows mean ancestry; use tiers, or '--'"),
        ):
            if is_refused:
                message = f"{self.algorithm} cannot honour this use of {option}: {why}."
                raise InvalidInput("UNSUPPORTED_KNOWLEDGE", message, field=option)

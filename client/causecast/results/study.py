"""The result of `estimate_effect`."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

from causecast.errors import Error
from causecast.exports import Rows
from causecast.results.study_result import StudyResult
from causecast.transport.records import to_frame
from causecast.v1 import effects_pb2 as pb
from causecast.v1.graphs_pb2 import AdjustedVariable
from causecast.wording import contrast, rounded

if TYPE_CHECKING:
    import pandas as pd

AMONG = {
    "att": "Among those who had it",
    "ate": "Across all rows",
    "atc": "Among those who did not have it",
    "ato": "Among rows that could have gone either way",
}


class Study(StudyResult, message=pb.Study):
    """A study of one binary treatment."""

    TABLES: ClassVar[Mapping[str, str]] = {
        "balance": "Balance",
        "product_balance": "The least balanced squares and products",
        "benchmarks": "Measured confounders, as yardsticks for a hidden one",
        "subgroups": "Subgroups",
        "methods": "All methods",
        "dropped": "Dropped rows beside those kept",
    }
    _index: Any = None

    @property
    def headline(self) -> str:
        message = self._message
        if not message.HasField("estimate"):
            return f"Balance for the {message.estimand.upper()} of {contrast(self.to_dict())}"
        # Three digits of the standard error, and never fewer than two decimals.
        places = 2 - math.floor(math.log10(message.std_error)) if message.std_error > 0 else 2
        estimate, low, high, error = (
            f"{value:.{min(max(places, 2), 12)}f}"
            for value in (message.estimate, message.ci_low, message.ci_high, message.std_error)
        )
        outcome = " = ".join(filter(None, (message.outcome, message.event_level)))
        outcome = " / ".join(filter(None, (outcome, message.denominator)))
        return (
            f"{message.estimand.upper()} of {contrast(self.to_dict())} on {outcome}: "
            f"{estimate} ({self.interval_name} {low} to {high}, SE {error})"
        )

    @property
    def verdict(self) -> str:
        message = self._message
        if not message.HasField("estimate"):
            gap = max((abs(row.smd_after) for row in message.balance), default=0)
            return (
                f"After adjustment, the two groups differ by at most {gap:.2f} standard deviations."
            )
        change = self.change(
            message, message.outcome, is_chance=message.yes_or_no or message.HasField("risk_ratio")
        )
        among = "In this trial" if message.HasField("randomization") else AMONG[message.estimand]
        verdict = f"{among}, {self.cause()} {change}."
        if message.HasField("lift"):
            verdict += f" That is a relative change of {self._lift}."
        return verdict

    @property
    def _lift(self) -> str:
        lift = self._message.lift
        estimate, low, high = (
            f"{'+' * (one > 0)}{rounded(100 * one, 25 * (lift.ci_high - lift.ci_low))}%"
            for one in (lift.estimate, lift.ci_low, lift.ci_high)
        )
        return f"{estimate} ({low} to {high})"

    @property
    def details(self) -> list[str]:
        record, lines = self.to_dict(), []
        for name in ("risk_ratio", "odds_ratio"):
            if ratio := record[name]:
                figures = "{estimate:.3f} ({ci_low:.3f} to {ci_high:.3f})".format_map(ratio)
                lines.append(f"{name.replace('_', ' ').capitalize()}: {figures}")
        if record["lift"]:
            lines.append(f"Relative lift: {self._lift}")
        if record["randomization"] and record["method"] == "regression":
            is_plain = not record["balance"]
            record["method"] = "the difference in means" if is_plain else "Lin's regression"
        if record["method"] == "learned":
            correction = ", with a learned correction" * bool(record["outcome"])
            record["method"] = f"matching on a learned score{correction}"
        templates = [
            "By {method}, on {treated_rows:,} treated and {control_rows:,} control rows "
            "(effectively {effective_treated_rows:,.0f} and {effective_control_rows:,.0f}).",
            "Rows dropped {dropped_rows:,}, trimmed {trimmed_rows:,}, unmatched "
            "{unmatched_rows:,}, with no weight {unused_rows:,}; {unsupported_share:.1%} lack "
            "overlap.",
        ]
        if record["clusters"]:
            templates.append("The errors allow for {clusters:,} clusters.")
        if record["imputations"]:
            templates.append("It pools {imputations} imputations of the missing values.")
        if trial := record["randomization"]:
            plan = ", against {planned_share:.1%} (p = {size_p_value:.2g})"
            plan *= not trial["strata"] or trial["size_p_value"] < 1
            templates.append(f"{{treated_share:.1%}} were treated{plan}.".format_map(trial))
            if trial["strata"]:
                templates.append(f"The arms were compared within {trial['strata']:,} strata.")
            if trial["known_chances"]:
                templates.append("Each row was weighted by the inverse of its known chance.")
            if trial["balance_p_value"] is not None:
                templates.append(
                    f"Against balanced covariates, p = {trial['balance_p_value']:.2g}."
                )
        if record["naive"] is not None:
            templates.append("The plain difference in means is {naive:.5g}.")
        if record["p_value"] is not None:
            templates.append("Against no effect, p = {p_value:.2g}.")
        if record["detectable_effect"]:
            templates.append(
                "The smallest effect detectable with 80% power is {detectable_effect:.3g}."
            )
        if record["e_value"] is not None:
            templates.append("E-value: {e_value:.2f}, and {e_value_ci:.2f} for the interval.")
        if record["robustness_value"] is not None:
            templates.append(
                "Robustness value: {robustness_value:.1%}, and {robustness_value_ci:.1%} for the "
                "interval."
            )
        lines += [template.format_map(record) for template in templates]
        return [*lines, *filter(None, [self.hidden_cause, self._message.adjustment.explanation])]

    @property
    def hidden_cause(self) -> str:
        """How strong a missing cause would have to be, beside the strongest that was measured."""
        if not self._message.benchmarks:
            return ""
        first = self._message.benchmarks[0]
        name = f"{self.label(first.covariate)}, the strongest measured one"
        if not first.multiple_ci:
            bias = f"{rounded(first.bias, first.bias / 3)} {self.unit(self._message.outcome)}"
            return (
                f"A missing cause as strong as {name}, could move the estimate by up to "
                f"{bias.rstrip()}."
            )
        return (
            f"To put the effect in doubt, a missing cause would have to be "
            f"{_times(first.multiple_ci)} as strong as {name}; to explain it away, "
            f"{_times(first.multiple)}."
        )

    def printed_tables(self) -> dict[str, Rows]:
        record, titles = self.to_dict(), dict(self.TABLES)
        if record["subgroup_p_value"] is not None:
            titles["subgroups"] += f" (equal effects: p = {record['subgroup_p_value']:.3f})"
        tables = {title: record[name] for name, title in titles.items()}
        if record["adjustment"]:
            tables = {"Adjusted for": record["adjustment"]["covariates"], **tables}
        if record["placebo"]:
            tables["A treatment with no effect"] = [record["placebo"]]
        if bounds := record["rosenbaum"]:
            title = "Rosenbaum bounds on {pairs:,} pairs: critical gamma {critical_gamma:.2f}"
            tables[title.format_map(bounds)] = bounds["bounds"]
        return tables

    def saved_rows(self) -> Rows:
        """One row, of the estimate and the other single figures."""
        fields = self.to_dict().items()
        figures = {name: value for name, value in fields if not isinstance(value, list | dict)}
        return [figures | {"warnings": " ".join(self.warnings)}]

    @cached_property
    def adjusted_for(self) -> "pd.DataFrame":
        """variable, why: what the graph chose, if there was one."""
        return to_frame(AdjustedVariable, self._message.adjustment.covariates)

    def rows(self) -> "pd.DataFrame":
        """id (or row, from 1), treated, propensity, weight. They are kept for seven days."""
        return self._read("rows")

    def matches(self) -> "pd.DataFrame":
        """id, match_id, share: each row of the estimand with its matches."""
        return self._read("matches")

    def labelled_by(self, table: object) -> Self:
        """Identify rows by a pandas frame's index, in place of the server's numbers from 1."""
        self._index = getattr(table, "index", None) if hasattr(table, "iloc") else None
        return self

    def _read(self, part: str) -> "pd.DataFrame":
        from causecast.transport.frames import from_arrow_chunks

        if not self.name:
            message = "A study of several outcomes keeps no rows. Study this outcome alone."
            raise Error.invalid("NO_ROWS", message, "outcome")
        request = pb.ReadStudyRowsRequest(name=self.name, part=part)
        chunks = self._connection.stream(self._connection.effects.ReadStudyRows, request)
        frame = from_arrow_chunks(chunk.data for chunk in chunks)
        if self._index is not None:
            for column in {"row", "match_row"} & set(frame):
                frame[column] = self._index[frame[column] - 1].to_numpy()
            return frame.rename(columns={"row": "id", "match_row": "match_id"})
        return frame


def _times(multiple: float) -> str:
    if multiple < 0.95:
        return f"only {max(multiple, 0.01):.0%}"
    return f"{multiple:.{int(multiple < 10)}f} times" if multiple < 100 else "over 100 times"

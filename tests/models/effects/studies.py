from causecast_models.effects import StudyOptions, estimate_effect
from tests.harness import CONFOUNDED, table

METHODS = ("learned", "matching", "ipw", "entropy", "regression", "aipw", "dml")


def findings(frame, **options):
    return estimate_effect(table(frame), StudyOptions(**CONFOUNDED | options))


def study(frame, **options):
    return findings(frame, **options).study


def matched(frame, **options):
    """The textbook's matching, unless the options name another method."""
    return study(frame, **{"method": "matching"} | options)


def reasons(result):
    return [note.reason for note in result.warnings]

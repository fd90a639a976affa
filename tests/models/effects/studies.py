from causecast_models.effects import StudyOptions, estimate_effect
from tests.harness import CONFOUNDED, table

METHODS = ("matching", "ipw", "entropy", "regression", "aipw", "dml")


def findings(frame, **options):
    return estimate_effect(table(frame), StudyOptions(**CONFOUNDED | options))


def study(frame, **options):
    return findings(frame, **options).study


def reasons(result):
    return [note.reason for note in result.warnings]

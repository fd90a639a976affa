"""Setting up a forecaster or a study on a file, and watching it run."""

from typing import Any

from starlette.datastructures import QueryParams
from starlette.responses import Response

from causecast.client import Client
from causecast.errors import Error
from causecast.reports.tables import Table
from causecast.reports.trust import plain_words
from causecast.results.forecaster import Forecaster
from causecast.transport.jobs import Job
from causecast.transport.options import RequestOptions
from causecast.transport.records import to_rows
from causecast.v1.stubs import SERVICES
from causecast.web import forms
from causecast.web.files import describe, unused
from causecast.web.remedies import FILE_KEYWORDS, LEAVE_OUT, finding, mentions, remedies
from causecast.web.visits import Visit, address, as_lists, go_to

FILE_FORMS = ("list of table", "GraphSource")
READING = {"name": "Column", "type": "Read as", "summary": "Holds", "missing": "Missing"}
"""The table of how a file was read."""


def setup(visit: Visit) -> Response:
    return _form(visit, visit.name, visit.query)


def submit(visit: Visit) -> Response:
    """The job's address keeps the form, so that a refusal can show it again as it was."""
    form = _with_remedies_in_fields(visit.form())
    try:
        kind = forms.KINDS[_design(form)]
        job = _start(
            visit.client, kind, forms.to_options(kind, form) | {kind.arguments[0]: visit.name}
        )
    except Error as error:
        return _form(visit, visit.name, form, error)
    filled = as_lists(QueryParams([pair for pair in form.multi_items() if pair[1]]))
    return go_to(address("jobs", job.name.rpartition("/")[2], **filled | {"table": visit.name}))


def _start(client: Client, kind: RequestOptions, options: dict[str, Any]) -> Job[Any]:
    """Its tables can only be stored ones, since the client would open any other name as a path on
    the server's own machine."""
    given = {
        keyword: client.dataset(options[keyword]) if option.form == "table" else options[keyword]
        for option in kind.options
        if (keyword := option.keyword) in options and option.form not in FILE_FORMS
    }
    rpc = kind.request.__name__.removesuffix("Request")
    stubs = (getattr(client._connection, service) for service in SERVICES)
    method = next(getattr(stub, rpc) for stub in stubs if hasattr(stub, rpc))
    return client._submit(method, kind, {}, **given)


def retime(visit: Visit) -> Response:
    """Train again with the form's timing. The job's address keeps the question, to ask it again."""
    job = visit.client.forecaster(visit.name).retrain(timing=dict(visit.form()), wait=False)
    question = as_lists(visit.query) | {"tab": visit.request.path_params["tab"]}
    return go_to(address("jobs", job.name.rpartition("/")[2], **question))


def watch(visit: Visit) -> Response:
    job, query = visit.client.job(visit.name), visit.query
    back = "table" in query and address("start", query["table"], **as_lists(query))
    if not job.done or job.state == "cancelled":
        return visit.page("job.html", job=job, back=back)
    if job.error:
        if not back:
            raise job.error
        return _form(visit, query["table"], query, job.error)
    result = job.wait()
    if isinstance(result, Forecaster):
        question = as_lists(query) | {"tab": None} if "tab" in query else {}
        return go_to(address("models", result.name, *query.getlist("tab"), **question))
    name = getattr(result, "name", "")
    return go_to(address(*name.split("/")) if str(name).startswith("studies/") else "/")


def cancel(visit: Visit) -> Response:
    visit.client.job(visit.name).cancel()
    return go_to(address("jobs", visit.name, **as_lists(visit.query)))


def _design(form: QueryParams, default: str = "effect") -> str:
    return design if (design := form.get("design", "")) in forms.KINDS else default


def _with_remedies_in_fields(form: QueryParams) -> QueryParams:
    """A remedy that only corrects a field, such as a misspelt name, is written into that field."""
    chosen = forms.settled(form)
    fields = {k: v for k, v in chosen if isinstance(v, str) and form.get(k)}
    unticked = [("covariates", value) for keyword, value in chosen if keyword == LEAVE_OUT]
    rest = [("remedy", one.encoded) for one in chosen if one.keyword not in (*fields, LEAVE_OUT)]
    others = [
        p for p in form.multi_items() if p[0] not in ("remedy", *fields) and p not in unticked
    ]
    return QueryParams([*others, *fields.items(), *rest])


def _is_named(field: forms.Field, error: Error) -> bool:
    return field.keyword == error.field or (not field.is_first and mentions(error, field.keyword))


def _form(visit: Visit, name: str, form: QueryParams, error: Error | None = None) -> Response:
    client = visit.client
    reading = describe(visit, table := client.dataset(name))
    columns = [row | {"summary": row["problem"] or row["summary"]} for row in to_rows(reading)]
    tables = [one for one in client.datasets() if one.name != table.name]
    design = _design(form, "forecast" if "date" in set(reading.type) else "effect")
    if design == "forecast" and not error and "outcome" not in form:
        companions = [one for one in tables if one.name.partition("/")[2] in form.getlist("with")]
        form = forms.guesses(columns, companions, unused(name, [m.name for m in client.models()]))
    options, fields = forms.KINDS[design].options, forms.fields(design, columns, tables, form)
    keywords = [LEAVE_OUT, *(o.keyword for o in options if o.form not in ("Treatments", "table"))]
    choices, rereads = (remedies(error, k) if error else [] for k in (keywords, FILE_KEYWORDS))
    # Where no button can settle a refusal, the fields that it names are moved up beside it.
    at_fault = [one for one in fields if error and not choices and _is_named(one, error)]
    return visit.page(
        "setup.html",
        error,
        name=name,
        reading=reading.attrs,
        cautions=plain_words(reading.attrs["warnings"]) * (design != "forecast"),
        columns=Table(columns, READING),
        questions=forms.QUESTIONS,
        design=design,
        context={"with": visit.query.getlist("with")},
        fields=[one for one in fields if one not in at_fault],
        at_fault=at_fault,
        form=form,
        finding=error and finding(error, choices + rereads),
        settled=forms.settled(form),
        choices=choices,
        rereads=rereads,
    )

import contextlib
import csv
import json
import os
import pty
import subprocess

import pytest

from tests.harness import COMMAND, confounded, run

STUDY = ["--treatment", "t", "--outcome", "y", "--covariates", "x,z", "--covariates", "group"]


@pytest.fixture
def table_file(tmp_path):
    confounded().to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_a_study_as_text_and_json_and_again_from_the_store(server, table_file):
    record = json.loads(server.run("effect", table_file, *STUDY, "--json").stdout)
    assert record["ci_low"] < 2 < record["ci_high"]
    assert (
        f"ATT of t on y: {record['estimate']:.3f}"
        in server.run("studies", "show", record["name"]).stdout
    )
    assert record["name"] in server.run("studies").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["effect", "missing.csv", *STUDY], "Cannot read missing.csv"),
        (["effect", "missing.csv"], "Missing option '--treatment'"),
        (["forecast", "nothing"], "There is no model 'nothing'"),
        (["forecast", "town", "--output", "x.doc"], "must end in"),
    ],
)
def test_a_failure_is_one_line(server, arguments, message):
    result = server.run(*arguments, check=False)
    assert result.returncode != 0
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert message in result.stderr


def test_an_address_before_the_subcommand_is_honoured(server, table_file):
    run("datasets", "--address", server.address, "upload", table_file, "--name", "remote")
    assert "400 rows" in server.run("datasets", "show", "remote").stdout


def test_every_question_prints_a_table(server, served):
    for arguments, column in [
        (["forecast", "town"], "probability"),
        (["what-if", "town", "--treatment", "dialogue"], "spillover"),
        (["effects", "town"], "naive"),
        (["scenario", "town", "dialogue=district-01,district-02"], "count_change"),
        (["rank", "town", "--treatment", "dialogue", "-k", "2"], "total_change"),
        (["models", "show", "town"], "moving_average"),
        (["models"], "forecaster"),
        (["jobs"], "succeeded"),
    ]:
        assert column in server.run(*arguments).stdout


def test_hostile_place_names_stay_text_and_progress_shows_on_a_terminal(server, town, tmp_path):
    names = {"district-01": "=1+1", "district-02": "[red]\x1b[2Jx", "district-03": "007"}
    town.events.replace(names).to_csv(tmp_path / "events.csv", index=False)
    arguments = [
        tmp_path / "events.csv",
        "--outcome",
        "unrest",
        "--treatments",
        "",
        "--name",
        "odd",
    ]
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "train", *arguments, "--address", server.address],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as training:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        assert b"Treatments: none" in training.stdout.read()
    os.close(screen)
    assert b"the forecaster" in shown

    assert "[red]\\x1b[2Jx" in server.run("forecast", "odd").stdout
    server.run("forecast", "odd", "--output", tmp_path / "out.csv")
    places = {
        row["location"] for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    }
    assert {"'=1+1", "007"} <= places


def test_a_study_with_every_check_and_an_effect_model(server, table_file, tmp_path):
    checks = ["--checks", "e_value,rosenbaum,placebo,methods", "--by", "group"]
    text = server.run("effect", table_file, *STUDY, *checks).stdout
    for heading in (
        "Subgroups",
        "All methods",
        "E-value",
        "missing cause",
        "Rosenbaum",
        "no effect",
    ):
        assert heading in text
    server.run("studies", "rows", text.split()[-1].rstrip("."), "--output", tmp_path / "rows.csv")
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 401

    assert (
        "Held-out" in server.run("train-effect-model", table_file, *STUDY, "--name", "cli").stdout
    )
    assert len(json.loads(server.run("predict", "cli", table_file, "--json").stdout)["rows"]) == 400

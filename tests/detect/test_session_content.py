"""What the detector makes of the content counts that captures give."""

import polars as pl
import pytest
from traffic import SECOND_DAY, connections, incident_of

import tocsin
from tocsin.core.schema import CONTENT
from tocsin.kinds.connections.office import simulate_office


def captured(rows, **counts):
    return rows.with_columns(pl.lit(counts.get(name, 0), pl.UInt32).alias(name) for name in CONTENT)


def day(number):
    """The office, whose staff also log in to one server by telnet."""
    clients = [f"10.1.1.2{n % 8}" for n in range(40)]
    start = SECOND_DAY.replace(day=3 + number)
    logins = connections([n**2 * 50 for n in range(40)], clients, "10.0.0.12", 23, start=start)
    return [
        captured(simulate_office(first_day=number, workstations=12, seed=5)),
        captured(logins, logged_in=1, shells=1),
    ]


@pytest.fixture(scope="module")
def capture_model():
    return tocsin.train(day(0), labels=False)


LOGIN = connections([40_000], "10.1.1.23", "10.0.0.12", 23)


def test_one_usual_login_is_reported_only_for_what_it_did(capture_model):
    def incidents(**counts):
        found = tocsin.scan([*day(1), captured(LOGIN, logged_in=1, **counts)], capture_model)
        return [incident for incident in found if incident.services == ["23/tcp"]]

    assert incidents(shells=1) == []
    (incident,) = incidents(su_attempted=1, root_shell=1)
    assert (
        "in clear text it was seen to get a root shell (1 connection) and try to become root (1 connection)"
        in incident.reasons
    )


def test_failed_logins_make_a_short_run_of_guesses_alarming(capture_model):
    guesses = connections(range(40_000, 40_400, 5), "10.1.1.30", "10.0.0.12", 23)
    incident = incident_of(
        tocsin.scan([*day(1), captured(guesses, failed_logins=3)], capture_model, budget=1), "10.1.1.30"
    )
    assert (incident.attack_type, incident.priority) == ("password_guessing", "act")


def test_models_move_between_captures_and_logs(capture_model, model, attacked_day):
    assert tocsin.scan(attacked_day, capture_model).has_baseline
    plain, with_counts = (
        tocsin.scan(rows, model).scores for rows in (attacked_day, captured(attacked_day, root_shell=1))
    )
    assert plain.equals(with_counts)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_the_counts_survive_conversion(tmp_path, suffix):
    rows = captured(LOGIN, hot=7, root_shell=1)
    tocsin.convert(rows, path := tmp_path / f"rows.{suffix}")
    assert tocsin.read(path).select(CONTENT.names()).equals(rows.select(CONTENT.names()))

import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(empty_url, tmp_path):
    def run(name):
        done = subprocess.run(
            [sys.executable, EXAMPLES / name],
            env=os.environ | {"PGMEMORY_URL": empty_url},
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        assert "Traceback" not in done.stderr
        with psycopg.connect(empty_url) as db:
            assert db.execute("SELECT count(*) FROM pgmemory.threads").fetchone() == (0,)
        return done.stdout

    return run


def test_the_second_run_recalls_the_trip_and_another_user_nothing(run_example):
    first, second, other_user, total = run_example("travel_planning.py").split("\n\n")
    assert "recalled: nothing" in first
    assert '"Has a business trip to New York"' in second
    assert "2 stays" not in second  # the thread was cleared
    assert "assistant: For your trip to New York" in second
    assert "recalled: nothing" in other_user
    assert "New York" not in other_user
    assert total == "Kept 0 messages and 1 fact.\n"


def test_a_pool_of_workers_in_two_languages_shares_the_tasks(run_example, node):
    reports, plan = run_example("planner_and_workers.py").split("\n\n")
    assert sorted(line.partition(" -> planner: ")[2] for line in reports.splitlines()) == [
        "Done: Ask for a late checkout",
        "Done: Book a hotel in New York",
        "Done: Book the flight home",
        "Done: Book the flight out",
        "Done: Hire a car",
        "Done: Reserve a table",
    ]
    assert {line.partition(" ")[0] for line in reports.splitlines()} == {"node", "python-1", "python-2"}
    assert "at version 7" in plan
    assert "# To Do" not in plan


def test_sql_gives_the_cost_latency_and_errors_that_were_planted(run_example):
    assert [line.strip() for line in run_example("support_analytics.py").splitlines() if line[0] == " "] == [
        "user_id ana, dollars 0.0096",  # four calls of 1,000 and 50 tokens
        "user_id bo, dollars 0.0048",
        "agent support, turns 3, mean_seconds 5.0, worst_seconds 7.0",
        "name inspect_photo, calls 1, error_rate 0.0, seconds 5.0",
        "name track_parcel, calls 2, error_rate 0.5, seconds 2.0",
    ]

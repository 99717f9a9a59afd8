"""`measure` by itself, with no study, config or work directory."""

from tfdyno.measure import commands, rounds
from tfdyno.measure.precision import Goal
from tfdyno.measure.progress import Progress
from tfdyno.measure.tasks import Setup, Task


def test_two_plain_commands_are_timed_against_each_other():
    setup = Setup.of_runner("tfdyno.measure.commands")
    short = Task(commands.case(["true"], seconds=0.05), setup)
    long = Task(commands.case(["sleep", "0.1"], seconds=0.05), setup, reference=short)
    broken = Task(commands.case(["false"]), setup)

    series = rounds.measure([short, long, broken], Goal(rounds=2))

    assert [[r.round for r in series[task].replicates] for task in (short, long)] == [[1, 2]] * 2
    assert all(replicate.seconds >= 0.1 for replicate in series[long].replicates)
    assert series[broken].reason == "`false` ended with status 1"


def test_a_later_phase_begins_when_the_earlier_one_is_done(tmp_path):
    setup, log = Setup.of_runner("tfdyno.measure.commands"), tmp_path / "log"
    tasks = [
        Task(
            commands.case(["sh", "-c", f'echo {n} >> "$0"', str(log)], seconds=0.02), setup, phase=n
        )
        for n in (2, 0, 1)
    ]
    rounds.measure(tasks, Goal(rounds=1))
    seen = log.read_text().split()
    assert seen == sorted(seen) and set(seen) == {"0", "1", "2"}


def test_uncounted_seconds_leave_time_for_further_rounds():
    task = Task(commands.case(["true"], seconds=0.02), Setup.of_runner("tfdyno.measure.commands"))
    for uncounted, expected in ((0, 1), (1000, 2)):
        goal = Goal(rounds=2, most_seconds=0.01, uncounted=lambda replicate, s=uncounted: s)
        assert len(rounds.measure([task], goal)[task].replicates) == expected


def test_the_time_left_counts_the_whole_work_only_for_whole_rounds():
    setup, lines = Setup.of_runner("tfdyno.measure.commands"), []
    task = Task(commands.case(["true"], 0.01), setup, expected_seconds=1800, steady_seconds=60)
    rounds.measure([task], Goal(rounds=3, whole_rounds=1), progress=Progress("toy", lines.append))
    assert lines[0].endswith("about 32 min left")

"""A run reads only the run files that it has not seen, and writes the same as without a cache."""

from pathlib import Path

import pytest

from runs_support import GRAPH, row, run_of, store
from tfdyno import results
from tfdyno.report import tables
from tfdyno.results import history
from tfdyno.results.archive import Archive
from tfdyno.results.runs import Declaration, Metric


@pytest.fixture
def files(tmp_path):
    first = run_of(row(GRAPH, 1), row("=odd/\udcff/tuned/cpu/1", "skipped"), machine="a,\n\udcff")
    second = run_of(*first.measurements, row("kernel/smooth/tuned/cpu/1", 2), day=2)
    return [store(tmp_path, run) for run in (first, second)]


@pytest.fixture
def loaded(monkeypatch):
    paths, load = [], history.load
    monkeypatch.setattr(history, "load", lambda path: paths.append(path) or load(path))
    return paths


def written(files, folder):
    tables.write_history_csv(files, folder / "history.csv", cache_in=folder)
    entries = Archive(files, cache_in=folder).entries_of(files)
    return (folder / "history.csv").read_bytes(), entries


def entries_in(folder):
    return [path for path in folder.glob(".tfdyno/history/**/*") if path.is_file()]


def test_the_second_time_reads_no_run_file(files, tmp_path, loaded):
    first = written(files, tmp_path)
    assert loaded == files
    loaded.clear()
    assert written(files, tmp_path) == first and not loaded
    tables.write_csv(results.load(tmp_path), tmp_path / "plain.csv")
    assert first[0] == (tmp_path / "plain.csv").read_bytes()


def test_a_changed_file_and_a_damaged_entry_are_read_again(files, tmp_path, loaded):
    first = written(files, tmp_path)
    for at, entry in enumerate(entries_in(tmp_path)):
        entry.write_bytes(entry.read_bytes()[: at * 20])
    assert written(files, tmp_path) == first
    store(tmp_path, run_of(row(GRAPH, 7)))
    assert written(files, tmp_path)[1][0].rows["local", GRAPH].rate == pytest.approx(1 / 7, 0.01)
    assert len(entries_in(tmp_path)) == 4


def test_runs_with_other_metrics_keep_each_value_in_its_column(tmp_path):
    files = []
    for day, names in enumerate([[], ["volts"], ["watts", "volts"], ["watts"]], start=1):
        run = run_of(row(GRAPH, 1), day=day, machine='a,\n"b"')
        run.studies["training"] = Declaration(tuple(Metric(name, "") for name in names))
        for replicate in run.measurements[0].replicates:
            replicate.values |= {"volts": [day], "watts": [10 * day]}
        files.append(store(tmp_path, run))
    tables.write_csv(rows := results.load(tmp_path), tmp_path / "plain.csv")
    assert rows[["volts", "watts"]].fillna(0).values.tolist() == [[0, 0], [2, 0], [3, 30], [0, 40]]
    assert written(files, tmp_path)[0] == (tmp_path / "plain.csv").read_bytes()


def test_only_a_run_writes_the_cache(files, tmp_path, tfdyno):
    tfdyno("report", tmp_path, "--output", "page.md")
    assert not Path(".tfdyno").exists()

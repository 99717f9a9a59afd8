import os
import resource
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from runs_support import row, run_of
from support import tree
from tfdyno import records
from tfdyno.machine import system
from tfdyno.machine.cold_reads import ColdFiles
from tfdyno.measure.progress import Progress
from tfdyno.measure.timing import run_alone
from tfdyno.report import contents, summary
from tfdyno.studies import disk
from tfdyno.studies.disk import runner
from tfdyno.studies.study import Context
from tfdyno.util.errors import BadRequest, Skipped
from tfdyno.workdir.measuring import Job, run_job
from tfdyno.workdir.store import Store
from tfdyno.workdir.validity import Conditions

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or system.disk(Path(tempfile.gettempdir())) == "tmpfs",
    reason="it needs Linux, and temporary files on a disk",
)


def fetched():
    return 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock


def test_files_come_from_the_disk_and_are_cached_afterwards(tmp_path):
    files = [tmp_path / name for name in "abc"]
    for path in files:
        path.write_bytes(os.urandom(300_000))
    before = fetched()
    steady = run_alone(ColdFiles(files, 10**9).slices(3, 0.01))
    assert fetched() - before >= 900_000 * len(steady) > 0
    before = fetched()
    assert all(path.read_bytes() for path in files) and fetched() - before < 300_000


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="there is no /dev/shm")
def test_a_folder_in_memory_gets_no_figure():
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        Path(file.name).write_bytes(bytes(100_000))
        with pytest.raises(Skipped, match="tmpfs served the files from memory"):
            run_alone(ColdFiles([Path(file.name)], 10**9).slices(1, 0.01))


@pytest.mark.parametrize(
    "holds, example_bytes", [("photos", 225_000.7), ("records", 116), ("", None)]
)
def test_a_named_folder_is_measured_and_left_as_it_was(
    tmp_path, small_records, holds, example_bytes
):
    (folder := tmp_path / "my: data/cats").mkdir(parents=True)
    (folder / "README").write_text("no data")
    for number in range(9 * (holds == "photos")):
        (folder / f"{number}.jpg").write_bytes(os.urandom(250_000))
    if holds == "records":
        records.write(folder / "a.tfrecord", [os.urandom(100)] * 20_000)
    before = tree(folder.parent)
    settings = disk.DiskSettings(str(folder.parent), size=800_000, file_size=9000, seconds=0.003)
    cases = disk.STUDY.cases(settings, Context(digests=disk.STUDY.digests(settings)))
    job = Job(
        *(disk.STUDY, "cpu", cases, Conditions({}, 1), Store(tmp_path / "store"), "run"),
        data=small_records,
        settings=settings,
    )
    sizes = {
        m.case.variant: m.replicates[0].values["example_bytes"][0] if m.replicates else m.reason
        for m in run_job(job, Progress("", print))
    }
    assert sizes["own_files"] == (example_bytes or "disk.folder holds under 2MB of its own to read")
    assert sizes["small_files"] == 9000 and 64 < sizes["shards"] == sizes["direct"] < 130
    assert tree(folder.parent) == before and [*folder.parent.iterdir()] == [folder]


def test_an_archive_is_not_counted_as_one_example(tmp_path, small_records):
    (tmp_path / "train-images.gz").write_bytes(os.urandom(3_000_000))
    case = disk.STUDY.cases(disk.DiskSettings(str(tmp_path), seconds=0.003), Context())[0]
    replicate = run_alone(runner.measure(case, small_records))
    assert "example_bytes" not in replicate.values and replicate.values["loose_share"] == [1]


def test_other_files_in_the_folder_are_measured_again_but_one_more_is_not(tmp_path):
    def cases_after(names):
        for name in names:
            (tmp_path / f"{name}.jpg").write_bytes(bytes(500_000))
        settings = disk.DiskSettings(str(tmp_path))
        return disk.STUDY.cases(settings, Context(digests=disk.STUDY.digests(settings)))

    empty, filled = cases_after(""), cases_after("abcde")
    assert {a.variant for a, b in zip(empty, filled, strict=True) if a != b} == {"own_files"}
    assert cases_after("f") == filled


def test_a_study_with_no_figure_says_why(tmp_path):
    run = run_of(row("disk/disk/shards/cpu/1MB", "skipped"))
    (skipped,) = run.measurements
    skipped.case, skipped.reason = replace(skipped.case, tentative=True), "it is in memory"
    assert "skipped: it is in memory" in summary.for_terminal(contents.gather(run), tmp_path)


def test_images_without_class_folders_get_no_command_that_would_fail():
    own = read("own_files", 10, 1e5)
    for replicate in own.replicates:
        replicate.values["loose_share"] = [1]
    (finding,) = contents.gather(run_of(read("shards", 100, 1000), own)).findings
    assert not finding.code and "a table of your files and their labels" in finding.text


def test_a_folder_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(BadRequest, match=r"disk\.folder is .*gone, which is no folder"):
        disk.STUDY.digests(disk.DiskSettings(str(tmp_path / "gone")))


def read(variant, megabytes, example_bytes):
    measurement = row(f"disk/disk/{variant}/cpu/1MB", 1 / megabytes, readers=1, folder="my cats")
    for replicate in measurement.replicates:
        replicate.values = {"example_bytes": [example_bytes], "image_share": [1]}
    return measurement


@pytest.mark.parametrize("needs, verdict", [(50_000, "keeps up"), (200_000, "would hold it back")])
def test_the_disk_is_held_against_the_fastest_training(needs, verdict):
    rows = [row("training/cnn/graph/cpu/4", 1), row("training/mlp/graph/cpu/4", 1 / needs)]
    rows += [read("shards", 100, 1000), read("own_files", 10, 1e5)]
    gathered = contents.gather(run_of(*rows))
    text = " ".join(finding.text for _, finding in gathered.other_findings)
    assert "feeds 100,000 examples/s of 1.00 kB" in text
    assert f"the MLP on the CPU, takes {needs:,}, so the disk {verdict}" in text
    assert [f.code for f in gathered.findings] == ["tfdyno pack 'my cats' --output shards"]

"""Which cases a run would measure, and why, with no Snakemake and no files."""

import json
from copy import deepcopy
from dataclasses import asdict, replace

import pytest

from records_support import make
from runs_support import FINGERPRINT
from support import ROOT, plant, tree
from tfdyno.config.reading import read_assignment
from tfdyno.config.resolution import resolve
from tfdyno.results.runs import Measurement
from tfdyno.studies import STUDIES
from tfdyno.workdir import collect, paths, plan
from tfdyno.workdir.fingerprints import TargetFingerprint
from tfdyno.workdir.store import Store
from tfdyno.workdir.target import LOCAL, Target
from tfdyno.workdir.validity import Stored, why_invalid
from tfdyno.workdir.versions import Versions

EVERY = set(STUDIES) - {"job"}  # which has no case until a job is named
HERE = TargetFingerprint(
    json.loads(FINGERPRINT) | {"setup": {}, "variables": {}}, "ext4 on A", since="1"
)
VERSIONS = Versions(dict.fromkeys(STUDIES, "code"))


def jobs(*settings, fingerprint=HERE, versions=VERSIONS, target=LOCAL):
    layers = map(read_assignment, ("preset=smoke", *settings))
    config = resolve(ROOT / "config.yaml", ROOT / "tests", layers)
    return list(plan.jobs(config, target, fingerprint, versions))


def due(planned, earlier=None, status="ok"):
    """By case, the reason to measure it once the `earlier` jobs have run."""
    stored = {
        case.key: Stored(Measurement(case, "local", "", "1", {}, status), job.conditions)
        for job in (jobs() if earlier is None else earlier)
        for case in job.cases
    }
    why = plan.to_measure(planned, lambda job, case: stored.get(case.key))
    return {case: reason for case, reason in why.items() if reason}


def probe_with(section, **facts):
    machine = deepcopy(HERE.machine)
    (machine["hardware"]["gpu"] if section == "gpu" else machine[section]).update(facts)
    return {"fingerprint": replace(HERE, machine=machine)}


@pytest.mark.parametrize(
    "change, studies, reason",
    [
        (probe_with("gpu", ids=["GPU-b"]), EVERY, "GPU identity: none → GPU-b"),
        (probe_with("gpu", driver="580"), EVERY, "GPU driver: 570.1 → 580"),
        (probe_with("variables", XLA_FLAGS="--a"), EVERY, "XLA_FLAGS: none → --a"),
        (probe_with("setup", **{"CPU governor": "x"}), EVERY, "CPU governor: none → x"),
        ({"fingerprint": replace(HERE, shared=True)}, EVERY, "node: to itself → shared"),
        ({"fingerprint": replace(HERE, disk="nfs")}, {"records", "disk"}, "disk: ext4 on A → nfs"),
        ({"fingerprint": replace(HERE, since="3")}, EVERY, "the hardware has changed"),
        ({"fingerprint": replace(HERE, again={"kernel": "2"})}, {"kernel"}, "`again`"),
        (
            {"versions": replace(VERSIONS, libraries={"training": {"nvidia-cublas-cu12": "13"}})},
            {"training"},
            "nvidia-cublas-cu12: none → 13",
        ),
        (
            {"versions": replace(VERSIONS, source="a")},
            EVERY - {"kernel", "limits"},
            "the source's files",
        ),
        (
            {"versions": Versions(VERSIONS.code | {"pipeline": "new"})},
            {"pipeline"},
            "measuring code of pipeline: code → new",
        ),
    ],
)
def test_a_change_reaches_the_studies_that_it_affects(change, studies, reason):
    found = due(jobs(**change))
    assert {case.study for case in found} == studies
    assert all(text.startswith(reason) for text in found.values())


@pytest.mark.parametrize(
    "setting, workloads, reason",
    [
        ("training.epochs=3", {"cnn"}, "epochs: 2 → 3"),
        ("training.models=[cnn, mlp]", {"mlp"}, "it has no result yet"),
        ("preprocess.filter=none", {"cnn", "mlp", "spectrum", "records", "step"}, "smooth → none"),
    ],
)
def test_a_setting_reaches_the_cases_that_it_affects(setting, workloads, reason):
    found = due(jobs(setting))
    assert {case.workload for case in found} == workloads
    assert all(reason in text for text in found.values())


@pytest.mark.parametrize(
    "setting", ["label=x", "timeout=99", "shards.count=3", "training.target_accuracy=0.5"]
)
def test_nothing_else_is_a_reason(setting):
    assert due(jobs(setting, fingerprint=replace(HERE, node="renamed"))) == {}


@pytest.mark.parametrize("status, reason", [("failed", "it failed"), ("pending", "interrupted")])
def test_what_did_not_finish_is_tried_again(status, reason):
    found = due(jobs("studies=records"), status=status)
    assert len(found) == 11 and all(reason in text for text in found.values())


@pytest.mark.parametrize("setting, is_kept", [("replicates=9", True), ("kernel.seconds=9", False)])
def test_a_study_that_is_not_chosen_keeps_its_rows_whatever_the_count_of_replicates(
    tmp_path, monkeypatch, setting, is_kept
):
    monkeypatch.chdir(tmp_path)
    before, after = (
        next(job for job in jobs(*settings) if job.study == "kernel")
        for settings in ((), ("studies=limits", setting))
    )
    store = Store(tmp_path / before.path(paths.STORE))
    for case in before.cases:
        store.save(Measurement(case, "local", "", "1", {}, "ok"), before.conditions)
    assert [row.case for row in collect.rows_of("2", after)] == before.cases * is_kept


def test_a_new_recipe_for_the_data_counts_until_a_job_has_seen_the_same_data():
    before, after = (
        job
        for folder in "ab"
        for job in jobs("studies=records", "data.source=tfds", f"data.path=/{folder}")
        if job.is_chosen
    )
    assert set(due([after], [before]).values()) == {
        "data.path: /a → /b, unless the data comes out the same"
    }
    seen, case = json.loads(FINGERPRINT), before.cases[0]
    stored = Stored(Measurement(case, "local", "", "1", seen, "ok"), before.conditions)
    assert why_invalid(stored, case, after.conditions, seen) == ""
    other = seen | {"data": {"name": "mnist", "digest": "new", "filter": "none"}}
    assert "mnist new" in why_invalid(stored, case, after.conditions, other)


def test_a_users_records_may_move_but_not_change(tmp_path):
    for folder, last in {"a": b"x", "copy": b"x", "edited": b"y"}.items():
        make(tmp_path / folder / "1.tfrecord", [b"x"])
        make(tmp_path / folder / "2.txt", [last])
    first, copy, edited = (jobs(f"pipeline.files={tmp_path / f}") for f in ("a", "copy", "edited"))
    assert due(copy, first) == {}
    assert {case.workload for case in due(edited, first)} == {"files"}


def test_a_target_has_only_the_jobs_that_it_can_take():
    def devices(planned):
        return {case.device for case in due(planned, earlier=[])}

    assert devices(jobs()) == {"cpu", "gpu"}
    assert devices(jobs(**probe_with("gpu", state="absent"))) == {"cpu"}
    assert devices(jobs(target=Target("a", "cpu"))) == {"cpu"}
    assert devices(jobs(target=Target("a", "gpu", gpus=2, gpu_index=1))) == {"gpu"}


def test_a_back_end_has_jobs_and_an_environment_only_when_asked_for():
    def environments(*settings):
        planned = jobs("studies=training", *settings)
        return {(job.study, job.environment) for job in planned if job.is_chosen}

    assert environments("devices=cpu") == {("training", "tensorflow")}
    assert environments("training.backends=jax") == {
        ("training_jax", "jax"),
        ("training_jax", "jax-cuda"),
    }
    assert {case.backend for case in due(jobs("training.backends=[tensorflow, torch]"))} == {
        "torch"
    }


def test_a_job_reaches_its_script_with_its_types():
    for job in jobs():
        arrived = plan.StudyJob.from_json(json.loads(json.dumps(asdict(job))))
        assert replace(arrived, obstacle=tuple(arrived.obstacle)) == job


def test_a_dry_run_lists_the_cases_and_changes_nothing(tfdyno, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    plain = ("--set", "training.tuning=[]")  # whose thread counts depend on the machine
    output = tfdyno("run", "--dry-run", "--study", "training", *plain, "--directory", "new").out
    assert "cases to measure: 3 (training 3)" in output and tree(tmp_path) == {}
    assert "it has no result yet:\n  training/cnn/eager/cpu/4096\n" in output
    assert "11 GPU rows would be skipped: CUDA_VISIBLE_DEVICES" in output
    plant(tmp_path / "results/history.csv")
    assert "results/history.csv" in tfdyno("run", "--dry-run", status=2).err
    unusable = ("--directory", "results/history.csv/below")
    assert "cannot work in" in tfdyno("run", "--dry-run", *unusable, status=2).err

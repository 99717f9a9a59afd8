"""Settings that are tried on training, and the advice that follows."""

import platform
import re
from dataclasses import replace

import pytest

from runs_support import row, run_of
from tfdyno.machine.hardware import has_bfloat16
from tfdyno.measure.progress import Progress
from tfdyno.report import contents, page, summary
from tfdyno.studies import training
from tfdyno.studies.study import Context
from tfdyno.workdir.measuring import Job, run_job
from tfdyno.workdir.store import Store
from tfdyno.workdir.validity import Conditions

SETTINGS = training.TrainingSettings(["mlp"], ["graph"], steps=2, batch_size=[8], seconds=0.01)


@pytest.mark.parametrize("cores, counts", [(1, []), (2, [1]), (32, [16, 4])])
def test_each_setting_takes_turns_with_its_default(cores, counts):
    plain, *tuned = training.STUDY.cases(SETTINGS, Context(cores=cores))
    threads = [f"threads={count}" for count in counts]
    expected = ["onednn=on", "onednn=off", *threads, "precision=mixed_bfloat16"]
    assert [case.params for case in tuned] == [f"batch=8,{params}" for params in expected]
    assert {(c.reference, training.STUDY.group_of(c)) for c in tuned} == {
        (plain.key, training.STUDY.group_of(plain))
    }
    assert training.STUDY.cases(replace(SETTINGS, tuning=[]), Context(cores=cores)) == [plain]


@pytest.mark.workflow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="other builds may have no oneDNN")
@pytest.mark.parametrize("usual, other", [("on", "off"), ("off", "on")])
def test_real_workers_switch_onednn_from_what_it_is(tmp_path, monkeypatch, usual, other):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", str(int(usual == "on")))
    cases = training.STUDY.cases(SETTINGS, Context(cores=2))
    job = Job(training.STUDY, "cpu", cases, Conditions({}, 1), Store(tmp_path), "run")
    rows = {m.case.params[8:]: m for m in run_job(job, Progress("", print))}
    assert f"oneDNN is already {usual}" in rows[f"onednn={usual}"].reason
    for params, state in (("", usual), ("threads=1", usual), (f"onednn={other}", other)):
        assert rows[params].replicates[0].values["onednn"] == [state == "on"]
    assert rows["precision=mixed_bfloat16"].status == ("ok" if has_bfloat16() else "skipped")


def tried(model, name, value, seconds, onednn=0):
    """The default takes 1 s, without oneDNN."""
    key = f"training/{model}/graph/cpu/4"
    measurement = row(f"{key}/{name}={value}", seconds, tuned=name, **{name: value})
    measurement.case = replace(measurement.case, tentative=True)
    for replicate in measurement.replicates:
        replicate.values["onednn"] = [onednn]
    return measurement


def gathered_from(*tuned):
    times = {"cnn/eager": 2, "cnn/graph": 1, "mlp/eager": 9, "mlp/graph": 1}
    plain = [row(f"training/{name}/cpu/4", seconds) for name, seconds in times.items()]
    for replicate in (r for measurement in plain for r in measurement.replicates):
        replicate.values["onednn"] = [0]
    run = run_of(*plain, *tuned)
    for m in tuned:
        m.case = replace(m.case, tentative=True, reference=m.case.key.rpartition("/")[0])
    return contents.gather(run)


def test_what_clearly_won_is_advised_with_its_line_and_the_largest_gain_first():
    first, second = gathered_from(
        tried("cnn", "onednn", "on", 0.8, onednn=1),
        tried("mlp", "onednn", "on", 1.1, onednn=1),
        tried("mlp", "threads", 2, 0.5),
        tried("cnn", "threads", 1, [0.2, 2, 0.3, 1, 0.4]),
    ).findings
    assert "set_intra_op_parallelism_threads(2)" in first.code
    assert second.code == "export TF_ENABLE_ONEDNN_OPTS=1"
    assert re.search(r"the CNN 1.25× as fast .* It slows the MLP \(0.909×", second.text)


def test_a_default_is_never_advised_and_is_called_best_if_it_is():
    lucky = tried("cnn", "onednn", "off", 0.8)  # the same as the default
    (finding,) = gathered_from(lucky, tried("cnn", "threads", 1, 2)).findings
    assert "keep the defaults" in finding.text and "oneDNN" not in finding.text + finding.code
    assert "A clear loss came from using 1 thread" in finding.text
    (finding,) = gathered_from(tried("cnn", "threads", 1, [0.2, 2, 0.3, 1, 4])).findings
    assert "No clear gain came from using 1 thread" in finding.text and "loss" not in finding.text


def test_a_line_brings_all_that_was_measured():
    rows = [row("training/mlp/graph/cpu/4", 1), row("training/mlp/graph/gpu/4", 3)]
    rows += [row("training/mlp/graph/cpu/4/backend=torch", 0.1, backend="torch")]
    assert [finding.code for finding in contents.gather(run_of(*rows)).findings] == [
        "export KERAS_BACKEND=torch\nmodel.compile(..., jit_compile=True)",
        "export CUDA_VISIBLE_DEVICES=-1",
    ]
    with_its_default = run_of(*rows[:2], row("training/mlp/xla/gpu/4", 0.5))
    assert contents.gather(with_its_default).findings == []


def test_a_variable_of_the_users_is_not_called_a_default():
    tuned = tried("cnn", "threads", 1, 2)
    tuned.fingerprint["variables"] = {"TF_ENABLE_ONEDNN_OPTS": "1"}
    assert "keep TF_ENABLE_ONEDNN_OPTS=1 and" in gathered_from(tuned).findings[0].text


def test_a_report_names_nothing_that_was_not_measured(tmp_path):
    keys = ["training/cnn/{}/{}/4", "kernel/smooth/{}/{}/9x9", "pipeline/spectrum/{}/{}/9"]
    variants = [("eager", "graph"), ("baseline", "tuned"), ("baseline", "batched")]
    rows = [
        row(key.format(variant, device), seconds if device == "cpu" else "skipped")
        for key, own in zip(keys, variants, strict=True)
        for variant, seconds in zip(own, (9, 1), strict=True)
        for device in ("cpu", "gpu")
    ]
    for measurement in rows:
        absent = {"state": "absent", "reason": "no GPU", "devices": [], "driver": ""}
        measurement.fingerprint["hardware"]["gpu"] = absent
    gathered = contents.gather(run_of(*rows))
    html = (whole := page.render(gathered)).partition('class="paste"')[0]
    for text in (html, summary.for_terminal(gathered, tmp_path.parent)):
        assert sum("GPU" in line for line in text.splitlines()) == 1
        assert not re.search("ResNet|XLA|skipped:", text)
    assert re.findall(".*`.*", whole) == [] and "<code>tfdyno run --study limits</code>" in html
    assert "The limit is" not in html

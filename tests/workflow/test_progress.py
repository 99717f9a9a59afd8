from tfdyno.studies.study import Context
from tfdyno.workdir.plan import StudyJob
from tfdyno.workdir.validity import Conditions
from tfdyno.workflow import progress


def job(study, device="cpu", target="local"):
    return StudyJob(target, study, None, Context(device), Conditions({}, 1))


def test_time_is_passed_on_within_one_run_target_and_device(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert progress.passed_on("run", job("disk")) == 0
    progress.pass_on("run", job("kernel"), 10)
    progress.pass_on("run", job("training"), -25)
    progress.pass_on("run", job("training", "gpu"), 90)
    progress.pass_on("run", job("limits", target="other"), 90)
    progress.pass_on("earlier", job("limits"), 90)
    assert progress.passed_on("run", job("disk")) == -15

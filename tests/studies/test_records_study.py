import numpy as np
import pytest

from support import random_array
from tfdyno.datasets import stages
from tfdyno.datasets.labelled import LabelledImages, Split
from tfdyno.measure.timing import run_alone
from tfdyno.studies import records
from tfdyno.studies.study import Context
from tfdyno.util.errors import TfdynoError

SETTINGS = records.RecordsSettings(
    size=50_000, gzip_size=20_000, examples=70, all_variants=True, seconds=1e-9
)
CASES = {f"{c.workload}/{c.variant}": c for c in records.STUDY.cases(SETTINGS, Context())}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "records"
    split = Split(random_array((33, 28, 28, 1), np.uint8), np.arange(33))
    stages.write_records(LabelledImages("toy", "idx", {"train": split, "test": split}), folder)
    return folder


@pytest.fixture
def runner(tf):
    from tfdyno.studies.records import runner

    return runner


@pytest.mark.parametrize("name", CASES)
def test_each_variant_writes_the_inputs_records(runner, data, name):
    replicate = run_alone(runner.measure(CASES[name], data))
    if name.startswith("split"):
        assert replicate.work == pytest.approx(0.05, rel=0.1)
        assert replicate.values["output_share"] == [1]
    assert len(replicate.timings["steady"]) == 1


def test_a_variant_that_loses_a_shard_fails(runner, data, monkeypatch):
    batch = runner.workloads.recipes.batch

    def lossy(source, folder, *arguments):
        batch(source, folder, *arguments)
        (folder / "3").write_bytes((folder / "4").read_bytes())

    monkeypatch.setattr(runner.workloads.recipes, "batch", lossy)
    with pytest.raises(TfdynoError, match="does not hold the input's records"):
        run_alone(runner.measure(CASES["split/baseline"], data))

import pytest


@pytest.fixture(scope="session")
def small_records(tmp_path_factory):
    import numpy as np

    from support import random_array
    from tfdyno.datasets import stages
    from tfdyno.datasets.labelled import LabelledImages, Split

    folder = tmp_path_factory.mktemp("data") / "records"
    split = Split(random_array((33, 8, 8, 1), np.uint8), np.arange(33) % 3)
    stages.write_records(LabelledImages("toy", "idx", {"train": split, "test": split}), folder)
    return folder

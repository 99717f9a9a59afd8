"""The training study: Keras models on the preprocessed shards, in each mode."""

from typing import Any

from tfdyno.measure.format import Case
from tfdyno.measure.study import Study

_DEFAULT_BATCH = 128


def _cases(settings: dict[str, Any], device: str) -> list[Case]:
    batch, steps = settings["batch_size"], settings["steps"]
    return [
        Case(
            "training",
            model,
            mode,
            device,
            size="all" if steps == "all" else str(steps * batch),
            params="" if batch == _DEFAULT_BATCH else f"batch={batch}",
            settings={key: settings[key] for key in ("batch_size", "epochs", "steps", "seed")},
        )
        for model in settings["models"]
        for mode in settings["modes"]
    ]


STUDY = Study(
    name="training",
    cases=_cases,
    runners=dict.fromkeys(("cpu", "gpu"), f"{__name__}.fit"),
    environments={"cpu": "tensorflow", "gpu": "tensorflow-cuda"},
    libraries=("numpy", "tensorflow", "tensorflow-cpu", "keras", "nvidia-cudnn-cu12"),
    packages=("learning",),
    data="data/preprocessed",
    process_of=lambda case: case.variant,
)

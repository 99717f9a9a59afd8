"""What the page says about each study."""

from collections.abc import Callable
from dataclasses import dataclass

from tfdyno.analysis.results import Result
from tfdyno.measure.format import Case
from tfdyno.report import numbers


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    chart_title: Callable[[Case], str]  # cases with the same title share a chart
    time_heading: str
    columns: dict[str, Callable[[Result], str]]  # beyond those that every study has


def _image_size(case: Case) -> str:
    return " × ".join(f"{int(side):,}" for side in case.size.split("x"))


SECTIONS = {
    "training": Section(
        title="Training",
        introduction=(
            "Keras trains each model on the preprocessed shards, from the same weights and in the "
            "same order. The rate is that of the epochs after the first, so it leaves out "
            "start-up and tracing."
        ),
        chart_title=lambda case: f"{case.workload.upper()} {case.params}".strip(),
        time_heading="Epoch",
        columns={
            "Start-up": lambda result: numbers.duration(result.startup),
            "First step": lambda result: numbers.duration(result.first),
            "Loss": lambda result: numbers.figure(result.loss),
            "Test accuracy": lambda result: numbers.percent(result.accuracy, 1),
        },
    ),
    "kernel": Section(
        title="Preprocessing kernel",
        introduction=(
            "The 3×3 mean of one float32 image. Baseline is the usual first attempt, and tuned is "
            "tfdyno's kernel. Copy moves the same bytes without arithmetic, so it is the ceiling. "
            "On a GPU, baseline includes the transfers and tuned works on data already there."
        ),
        chart_title=lambda case: f"{_image_size(case)} pixels",
        time_heading="Call",
        columns={
            "Of copy": lambda result: numbers.percent(result.of_limit),
            "First call": lambda result: numbers.duration(result.first),
        },
    ),
}

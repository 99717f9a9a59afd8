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


def _kernel_task(case: Case) -> str:
    sides = [f"{int(side):,}" for side in case.size.split("x")]
    subject = f"{sides[0]} digits" if len(sides) == 3 else f"{' × '.join(sides)} pixels"
    return f"{'Moving' if case.workload == 'transfer' else 'Smoothing'} {subject}"


def _pipeline_task(case: Case) -> str:
    return {
        "spectrum": "Spectrum of {:,} rows",
        "function": "Your function on {:,} rows",
        "records": "Reading {:,} records",
        "files": "Reading up to {:,} of your records",
        "step": "Training step on {:,} examples in memory",
    }[case.workload].format(int(case.size))


def _count(value: float | None) -> str:
    return numbers.NOTHING if value is None else f"{value:.0f}"


def _records_task(case: Case) -> str:
    if case.workload == "examples":
        return f"Creating {int(case.size):,} Examples"
    return f"Splitting {case.size}{' with gzip' if case.workload == 'gzip' else ''}"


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
            "Start-up": lambda result: numbers.duration(result.typical("startup")),
            "First step": lambda result: numbers.duration(result.typical("first")),
            "Loss": lambda result: numbers.figure(result.typical("loss")),
            "Test accuracy": lambda result: numbers.percent(result.typical("accuracy"), 1),
        },
    ),
    "kernel": Section(
        title="Preprocessing kernel",
        introduction=(
            "The 3×3 mean of one float32 image, and of a batch of 28×28 uint8 digits. Baseline is "
            "the usual first attempt, and tuned is tfdyno's kernel. Copy moves the same bytes "
            "without arithmetic, so it is the ceiling. On a GPU, only baseline and host include "
            "the transfers."
        ),
        chart_title=_kernel_task,
        time_heading="Call",
        columns={
            "Of copy": lambda result: numbers.percent(result.of_limit),
            "First call": lambda result: numbers.duration(result.typical("first")),
        },
    ),
    "pipeline": Section(
        title="Input pipeline",
        introduction=(
            "Ways to apply a function to rows, by Dataset.map and by calling it, and ways to read "
            "and parse TFRecords. Baseline works element by element, and tuned works in batches. "
            "The variant called training is what feeds the training study: tuned, then shuffled."
        ),
        chart_title=_pipeline_task,
        time_heading="Pass",
        columns={
            "First pass": lambda result: numbers.duration(result.typical("first")),
            "Traces": lambda result: _count(result.typical("traces")),
        },
    ),
    "records": Section(
        title="Records",
        introduction=(
            "One file in the page cache is split into 10 shards, with its CRCs checked. Baseline, "
            "shard and writers are the usual tf.data recipes: a batch for each shard, a pass for "
            "each shard, and a Python loop. Tuned is tfdyno in the same process, command is "
            "tfdyno split with its start-up, and copy is cp. For Examples, baseline is the "
            "tf.train.Example loop."
        ),
        chart_title=_records_task,
        time_heading="Time",
        columns={
            "Of copy": lambda result: numbers.percent(result.of_limit),
            "Output size": lambda result: numbers.percent(result.typical("output_share"), 1),
        },
    ),
}

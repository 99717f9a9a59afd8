"""What the page says about each study."""

from collections.abc import Callable
from dataclasses import dataclass

from tfdyno.measure.format import Case
from tfdyno.report import numbers


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    chart_title: Callable[[Case], str]  # cases with the same title share a chart
    time_heading: str
    # Beyond those that every study has: by heading, a figure's name and how to write it.
    columns: dict[str, tuple[str, Callable[[float | None], str]]]


def _grouped(size: str) -> str:
    return f"{int(size):,}" if size.isdecimal() else size


def _kernel_task(case: Case) -> str:
    sides = [_grouped(side) for side in case.size.split("x")]
    subject = f"{sides[0]} digits" if len(sides) == 3 else f"{' × '.join(sides)} pixels"
    return f"{'Moving' if case.workload == 'transfer' else 'Smoothing'} {subject}"


def _pipeline_task(case: Case) -> str:
    return {
        "spectrum": "Spectrum of {} rows",
        "function": "Your function on {} rows",
        "records": "Reading {} records",
        "files": "Reading up to {} of your records",
        "step": "Training step on {} examples in memory",
    }.get(case.workload, "Size {}").format(_grouped(case.size))


def _training_task(case: Case) -> str:
    names = {"cnn": "CNN", "mlp": "MLP", "resnet": "ResNet", "classic": "CNN for 12 epochs"}
    return names.get(case.workload, f"model {case.workload}")


def _records_task(case: Case) -> str:
    if case.workload == "examples":
        return f"Creating {_grouped(case.size)} Examples"
    return f"Splitting {case.size}{' with gzip' if case.workload == 'gzip' else ''}"


SECTIONS = {
    "training": Section(
        title="Training",
        introduction=(
            "Keras trains each model on the preprocessed shards, from the same weights and in the "
            "same order. The rate is that of the epochs after the first, so it leaves out "
            "start-up and compiling. Graph mode repays its compiling against eager mode, and XLA "
            "against graph mode."
        ),
        chart_title=_training_task,
        time_heading="Epoch",
        columns={
            "Start-up": ("startup_seconds", numbers.duration),
            "Compiling": ("compile_seconds", numbers.duration),
            "Of it tracing": ("tracing_seconds", numbers.duration),
            "Repaid at step": ("payoff_steps", numbers.count),
            "Test accuracy": ("accuracy", numbers.fine_percent),
            "To target": ("seconds_to_accuracy", numbers.duration),
            "Peak memory": ("peak_memory_bytes", numbers.size),
            "GPU memory": ("peak_gpu_memory_bytes", numbers.size),
            "GPU busy": ("gpu_utilisation", numbers.percent),
            "Joules an epoch": ("gpu_joules", numbers.figure),
            "Throttled": ("gpu_throttled", numbers.percent),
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
            "Of copy": ("of_limit", numbers.percent),
            "First call": ("first_seconds", numbers.duration),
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
            "First pass": ("first_seconds", numbers.duration),
            "Traces": ("traces", numbers.count),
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
            "Of copy": ("of_limit", numbers.percent),
            "Output size": ("output_share", numbers.fine_percent),
        },
    ),
}


def title_of(case: Case) -> str:
    """What a case does, for use outside its own section."""
    section = SECTIONS.get(case.study)
    title = section.chart_title(case) if section else f"{case.study} {case.workload}"
    verb = "Training the " if case.study == "training" else ""
    return f"{verb}{title} on the {case.device.upper()}"

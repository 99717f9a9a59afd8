"""A result's further figures, by the names that the CSV file gives them."""

from collections.abc import Sequence

from tfdyno.analysis import training
from tfdyno.analysis.results import Result
from tfdyno.measure.format import Run

Figures = dict[str, float | None]
# Each with its name in a replicate.
_RECORDED = {
    "accuracy": "accuracy",
    "loss": "loss",
    "startup_seconds": "startup",
    "first_seconds": "first",
    "tracing_seconds": "tracing",
    "fit_seconds": "fit",
    "peak_memory_bytes": "peak_memory",
    "peak_gpu_memory_bytes": "peak_gpu_memory",
    "gpu_utilisation": "gpu_utilisation",
    "gpu_joules": "gpu_joules",
    "gpu_throttled": "gpu_throttled",
    "traces": "traces",
    "output_share": "output_share",
}
_DERIVED = ("compile_seconds", "payoff_steps", "seconds_to_accuracy")
NAMES = ("of_limit", *_RECORDED, *_DERIVED)


def figures_of(result: Result, results: Sequence[Result], run: Run) -> Figures:
    figures: Figures = dict.fromkeys(NAMES) | {"of_limit": result.of_limit}
    figures |= {name: result.typical(recorded) for name, recorded in _RECORDED.items()}
    if result.case.study == "training" and result.seconds:
        figures["compile_seconds"] = training.compile_seconds(result)
        figures["payoff_steps"] = training.payoff_steps(results, result)
        if target := target_accuracy(run):
            figures["seconds_to_accuracy"] = training.seconds_to_accuracy(result, target)
    return figures


def target_accuracy(run: Run) -> float | None:
    return run.config.get("training", {}).get("target_accuracy")

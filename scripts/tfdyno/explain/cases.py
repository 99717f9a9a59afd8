"""What is timed of a script: its input and its step, alone and together, and each fix."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from tfdyno.measure.cases import Case, with_references

STUDY = "job"  # the name under which its rows are stored
DATASET, MODEL = "dataset", "model"  # the functions that a file may offer in place of training
ARGUMENTS_VARIABLE = "TFDYNO_SCRIPT_ARGUMENTS"  # they may hold secrets, so no case has them whole
# The setting `patch`, and the seconds in all. They are in no case, so that its runs still compare.
PATCH_VARIABLE, SECONDS_VARIABLE = "TFDYNO_SCRIPT_PATCH", "TFDYNO_SCRIPT_SECONDS"
SCRIPT = "script"  # the variant that runs all of it, shortened
INPUT, STEP, FIT, STAGES, COMBINED = "input", "step", "fit", "stages", "combined"
# The input's files alone, past the page cache: by one reader, and by several.
DISK, PARALLEL_DISK = "disk", "parallel_disk"
# Fixes by variant, each with its name in the report.
INPUT_FIXES = {
    "parallel": "parallel calls",
    "threads": "more calls than cores",
    "reads": "parallel reads",
    "prefetch": "prefetching",
    "batching": "batching before a map",
    "cache": "a cache",
}
STEP_FIXES = {
    "graph": "graph mode",
    "xla": "XLA",
    "without_xla": "turning XLA off",
    "steps_per_execution": "several steps an execution",
    "mixed_precision": "mixed precision",
}
# These are measured on the whole script, in this order. `TRAINING` is the best of those above.
TRAINING, PATCH = "training", "patch"
SCRIPT_FIXES = {
    "workers": "workers",
    "direct_call": "a direct call",
    "tf_function": "tf.function",
    "validation_batch_size": "larger validation batches",
    "early_shuffle": "an earlier shuffle",
    "arrays": "arrays for a generator",
    "float32": "float32",
    TRAINING: "the training's fixes in the script",
    "without_regularizer": "no regularizer",
    "onednn": "switching oneDNN",
    "thread_counts": "other thread counts",
    "batch_size": "larger batches",
}
PATCHED = (*SCRIPT_FIXES, PATCH)
FIXES = INPUT_FIXES | STEP_FIXES | SCRIPT_FIXES
# Causes of a skipped fix: a short trial showed no gain, or the script has nothing for it to change.
NO_GAIN, NOT_APPLICABLE = "no_gain", "not_applicable"
NO_TIME = "no time was left for it"
EXAMPLES_A_TIMING = 1000  # rather than a batch, so that runs compare whatever their batch size


class Options(TypedDict, total=False):
    file: str
    module: str  # in place of a file
    arguments: str  # without their secrets
    file_stamp: str  # empty, so that the file may move
    code: str  # its digest. An edit is measured again, and stays comparable with the run before
    parts: list[str]  # which of `dataset` and `model` are used; none for a script that is run
    directory: str
    directory_stamp: str
    batch_size: int
    name: str  # only in `versus`, where two scripts share a case's key: this one's, for messages
    seed: int
    seconds: float


def wants_patch() -> bool:
    return bool(os.environ.get(PATCH_VARIABLE))


def most_seconds() -> float:
    return float(os.environ.get(SECONDS_VARIABLE, "inf"))


def phase_of(case: Case) -> int:
    """Each run of a changed script comes after the script's own, and has a worker to itself."""
    return PATCHED.index(case.variant) + 1 if case.variant in PATCHED else 0


def is_saved_model(path: Path) -> bool:
    return path.suffix.lower() == ".keras"


def whole_of(parts: Sequence[str]) -> str:
    """The variant that times the whole script, and that a fix has to beat."""
    return FIT if len(parts) != 1 else INPUT if DATASET in parts else STEP


def cases_of(options: Options, device: str, has_patch: bool = False) -> list[Case]:
    parts = options["parts"] or [DATASET, MODEL]
    name = options.get("module") or Path(options["file"]).name
    if device != "cpu" and MODEL not in parts:
        return []
    main = dict.fromkeys(
        [whole_of(parts), *[INPUT] * (DATASET in parts), *[STEP] * (MODEL in parts)]
    )
    fixes = [*INPUT_FIXES] * (DATASET in parts) + [*STEP_FIXES] * (MODEL in parts)
    fixes = [fix for fix in fixes if (fix, device) != ("mixed_precision", "cpu")]
    patched = [*SCRIPT_FIXES] if has_patch or not options["parts"] else []
    patched += [PATCH] * has_patch
    size = str(EXAMPLES_A_TIMING)
    of_input = [STAGES, DISK, PARALLEL_DISK] * (DATASET in parts)
    cases = [
        Case(STUDY, name, variant, device, size, "", options, tentative=variant not in main)
        for variant in (*main, *of_input, *fixes, COMBINED, SCRIPT, *patched)
    ]
    references = dict.fromkeys(PATCHED, SCRIPT) | {name: name for name in (*of_input, SCRIPT)}
    return with_references(
        cases, lambda c: c.as_variant(references.get(c.variant, whole_of(parts)))
    )

"""The training study: Keras models on the preprocessed shards, in each mode and back end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, cast

from tfdyno.measure.cases import Case, with_references
from tfdyno.results.runs import Metric
from tfdyno.studies.study import (
    CUDA_LIBRARIES,
    MNIST_PIXELS,
    STARTUP_AND_FIRST_CALL,
    TENSORFLOW,
    TENSORFLOW_ENVIRONMENTS,
    TENSORFLOW_LIBRARIES,
    TORCH_ENVIRONMENTS,
    Backend,
    Context,
    Need,
    Study,
    digest_function,
)
from tfdyno.studies.training import tuning
from tfdyno.studies.training.settings import TrainingSettings
from tfdyno.util.errors import BadRequest

CLASSIC, RESNET50 = "classic", "resnet50"
MNIST, IMAGENET = ((28, 28, 1), 10), ((224, 224, 3), 1000)  # the shape, and the classes
ARITHMETIC = "arithmetic"  # the kind of note that names the precision that the hardware used
# Each back end's usual compiled mode. On JAX and PyTorch it stands for both `graph` and `xla`.
COMPILED_MODE = {"": "graph", "jax": "xla", "torch": "graph"}
SIMPLER_MODE = {"graph": "eager", "xla": "graph"}
_GPU_ONLY = "@gpu"
# The settings that can have several values. For each: its name in a case's `params`, its usual
# value, which `params` omits, and the modes, devices and back ends that take only the usual one.
_AXES = {
    "batch_size": ("batch", 128, ()),
    "steps_per_execution": ("steps_per_execution", 1, ("eager", "jax", "torch")),
    "precision": ("precision", "float32", ("cpu",)),
}
# The fewest values that a step keeps for its gradients, for each pixel of its batch.
_KEPT_A_PIXEL = {"cnn": 75, "resnet": 1000, RESNET50: 25_000}
# Seconds to train on one example, on a small CPU.
_ROUGH_SECONDS = {"cnn": 7e-4, "mlp": 1e-4, "transformer": 5e-4, "resnet": 3e-2, RESNET50: 0.3}
_RESNET50_STEPS = 2  # an epoch, which only sets how many steps the early loss is of
_READER = ("numpy", "keras", "llvmlite", "isal", "protobuf", *CUDA_LIBRARIES)
_METRICS = (
    *STARTUP_AND_FIRST_CALL,
    Metric("accuracy", "share"),
    Metric("loss", ""),
    Metric("tracing_seconds", "s", "tracing"),
    Metric("fit_seconds", "s", "fit"),
    Metric("peak_memory_bytes", "bytes", "peak_memory"),
    Metric("peak_gpu_memory_bytes", "bytes", "peak_gpu_memory"),
    Metric("gpu_utilisation", "share"),
    Metric("gpu_joules", "J"),
    Metric("gpu_throttled", "share"),
    Metric("gpu_power_capped", "share"),
    Metric("step_flops", "FLOP"),
    Metric("step_bytes", "bytes"),
)


class Options(TypedDict, total=False):
    model: str
    digest: str  # of the user's file, if the model is theirs
    examples: int | None  # an epoch; None is the whole split
    epochs: int
    seed: int
    batch_size: int
    steps_per_execution: int
    precision: str
    seconds: float
    only_steady: bool  # no configured epochs, and so no accuracy
    backend: str  # unless it is TensorFlow
    tuned: str  # which setting is tried against the default; see tuning.py
    onednn: str
    threads: int


def for_device(names: Sequence[str], device: str) -> list[str]:
    kept = (name for name in names if device == "gpu" or not name.endswith(_GPU_ONLY))
    return list(dict.fromkeys(name.removesuffix(_GPU_ONLY) for name in kept))


def _points(
    settings: TrainingSettings, model: str, conditions: set[str]
) -> Iterator[dict[str, object]]:
    """The combinations to try: the first value of every axis, then each further value by itself."""
    choices = {
        axis: [usual] if conditions & {*fixed} else getattr(settings, axis)
        for axis, (_, usual, fixed) in _AXES.items()
    }
    if model == RESNET50:
        fitting = (min(size, settings.resnet50_batch) for size in settings.batch_size)
        choices["batch_size"] = list(dict.fromkeys(fitting))
    first = {axis: values[0] for axis, values in choices.items()}
    yield first
    yield from (first | {axis: value} for axis, values in choices.items() for value in values[1:])


def _params(point: Mapping[str, object], backend: str) -> str:
    unusual = [
        f"{name}={point[axis]}" for axis, (name, usual, _) in _AXES.items() if point[axis] != usual
    ]
    return ",".join([f"backend={backend}"] * bool(backend) + unusual)


def _case(workload: str, mode: str, device: str, task: Options, point: dict[str, object]) -> Case:
    options = task | cast(Options, point)
    size, params = str(task["examples"] or "all"), _params(point, task.get("backend", ""))
    if workload == RESNET50:
        size, options["examples"] = "224x224", _RESNET50_STEPS * options["batch_size"]
    return Case("training", workload, mode, device, size, params, options)


def nearest(case: Case, **change: str) -> Case:
    """The case in another mode or on another device, without the axes that do not exist there."""
    moved = replace(case, **change)  # type: ignore[arg-type]
    absent = [name for name, _, fixed in _AXES.values() if {moved.variant, moved.device} & {*fixed}]
    kept = (part for part in case.params.split(",") if part.partition("=")[0] not in absent)
    return replace(moved, params=",".join(kept))


def simpler(case: Case) -> Case:
    """The case's reference: the same training in the next simpler mode."""
    return nearest(case, variant="eager" if case.backend else SIMPLER_MODE.get(case.variant, ""))


def _modes(settings: TrainingSettings, device: str, backend: str) -> list[str]:
    modes = for_device(settings.modes, device)
    if backend:
        return list(dict.fromkeys(m if m == "eager" else COMPILED_MODE[backend] for m in modes))
    return modes


def _cases(settings: TrainingSettings, context: Context) -> list[Case]:
    device, backend = context.device, context.backend
    if (backend or "tensorflow") not in settings.backends:
        return []
    common = Options(seed=context.seed, seconds=settings.seconds)
    if backend:
        common["backend"] = backend
    examples = None if settings.steps == "all" else settings.steps * settings.batch_size[0]
    cases = []
    models, modes = for_device(settings.models, device), _modes(settings, device, backend)
    left_out = ("transformer", "eager") if models[1:] and modes[1:] else None
    for model in models:
        task = common | Options(model=model, examples=examples, epochs=settings.epochs)
        if model in context.digests:
            task["digest"] = context.digests[model]
        for mode in (m for m in modes if settings.all_variants or (model, m) != left_out):
            points = _points(settings, model, {mode, device, backend})
            cases += [_case(Path(model).name, mode, device, task, point) for point in points]
    if settings.classic and not backend:
        task = common | Options(model="cnn", examples=None, epochs=12)
        usual = {axis: value for axis, (_, value, _) in _AXES.items()}
        cases += [_case(CLASSIC, mode, device, task, usual) for mode in ("eager", "graph")]
    cases = with_references(cases, simpler)
    return cases if backend else _with_tuning(cases, settings, context)


def _with_tuning(cases: list[Case], settings: TrainingSettings, context: Context) -> list[Case]:
    """Adds the settings to try, each on a model's first case in Keras's default mode."""
    usual: dict[str, Case] = {}
    for mode in ("xla", "graph") if context.device == "gpu" else ("graph",):
        for case in (case for case in cases if case.variant == mode and case.workload != CLASSIC):
            usual.setdefault(case.workload, case)
    tuned: list[Case] = []
    for case in usual.values():
        # One thread in place of two seldom wins, so the first model is enough to see that.
        cores = 1 if tuned and context.cores == 2 else context.cores
        tuned += tuning.cases_for(case, settings.tuning, cores)
    keys = {case.key for case in cases}
    return cases + [case for case in tuned if case.key not in keys]


def _replicate_seconds(case: Case[Options]) -> float:
    settings = case.settings
    examples = (
        (settings["examples"] or 60_000) * settings["epochs"] * ("only_steady" not in settings)
    )
    an_example = _ROUGH_SECONDS.get(settings["model"], 5e-4) / (10 if case.device == "gpu" else 1)
    return 1.5 + max(settings["seconds"], examples * an_example)


def digest_models(models: Sequence[str], key: str) -> dict[str, str]:
    """Of the user's own among `models`, which is the value of the setting `key`."""
    own = [model for model in models if ":" in model]
    if len({Path(model).name for model in own}) < len(own):
        raise BadRequest(f"two of {key} have the same file and function name. Rename one.")
    return {model: digest_function(model, key) for model in own}


def _needs(settings: TrainingSettings, device: str) -> Iterator[Need]:
    if not for_device(settings.modes, device):
        return
    for model in for_device(settings.models, device):
        batch = max(settings.batch_size)
        batch = min(batch, settings.resnet50_batch) if model == RESNET50 else batch
        kept = _KEPT_A_PIXEL.get(model, 1) if device == "cpu" else 1
        setting = f"training.batch_size {batch:,}, with {Path(model).name},"
        yield Need(setting, memory=4 * batch * MNIST_PIXELS * kept)


STUDY = Study(
    folder=Path(__file__).parent,
    settings=TrainingSettings,
    cases=_cases,
    needs=_needs,
    usual_seconds=90,
    runners=dict.fromkeys(("cpu", "gpu"), f"{__name__}.fit"),
    environments=TENSORFLOW_ENVIRONMENTS,
    main_libraries=TENSORFLOW,
    libraries=TENSORFLOW_LIBRARIES,
    packages=("training",),
    metrics=_METRICS,
    data="data/preprocessed",
    digests=lambda settings: digest_models(settings.models, "training.models"),
    process_of=lambda case: case.key,  # so that peak memory and the first step are its own
    variables_of=tuning.variables_of,
    # What the user's code starts must end with its case, and torch.compile has processes too.
    may_fork=lambda case: "digest" not in case.settings and case.backend != "torch",
    group_of=lambda case: nearest(tuning.without_change(case), variant="eager").key,
    narrow_enough=0.1,  # its rounds cost the most
    replicate_seconds=_replicate_seconds,
    backends={
        "jax": Backend(
            f"{__name__}.on_jax",
            {"cpu": "jax", "gpu": "jax-cuda", "metal": "jax"},
            ("jax",),
            ("jaxlib", "jax-cuda*", *_READER),
        ),
        "torch": Backend(
            f"{__name__}.on_torch", TORCH_ENVIRONMENTS, ("torch",), ("triton", *_READER)
        ),
    },
)

"""Other ways to run the step. Each raises `Skipped` with why it does not apply."""

from dataclasses import dataclass, replace

import tensorflow as tf

from tfdyno.explain import schedules
from tfdyno.explain.fix import Fix
from tfdyno.explain.loading import Script
from tfdyno.explain.step.trainer import Mode, Trainer
from tfdyno.probe import lines, modes, private
from tfdyno.probe.splices import Splice
from tfdyno.util.errors import Skipped

_FEW_SHAPES = 2  # a full batch, and the last one
_SHORT_STEP, _TINY_STEP = 0.02, 0.004  # seconds
_BFLOAT16_FROM = (8, 0)  # compute capability
# Shares of the early loss. A GPU multiplies in TensorFloat-32, and XLA draws other dropout.
_TOLERANCES = {"cpu": 0.005, "gpu": 0.02, "mixed": 0.05, "random": 0.15}


@dataclass(frozen=True)
class Step:
    """The script's step as it is, and what the first round found out about it."""

    script: Script
    trainer: Trainer
    device: str
    seconds: float  # as a graph
    shapes: int  # among its first batches


def fix_of(step: Step, mode: Mode, *caveats: str) -> Fix:
    """Any mode but the script's own needs a graph."""
    script, trainer = step.script, step.trainer
    if trainer.model.run_eagerly:
        # On a GPU, Keras would otherwise turn XLA on as well.
        mode = Mode(False, False if step.device == "gpu" else None) | mode
    own = replace(mode, precision=None, run_eagerly=False if trainer.model.run_eagerly else None)
    arguments = {name: str(value) for name, value in own.changes.items()}
    is_for_a_cpu = step.device == "cpu" and step.shapes <= _FEW_SHAPES
    if own.jit_compile is False and is_for_a_cpu:
        arguments["jit_compile"] = f"bool({modes.HAS_A_GPU})"
    sentences: list[str] = []
    splices: list[list[Splice]] = []
    if script.is_always_eager:
        mode, site = Mode(run_eagerly=False) | mode, modes.always_eager_at()
        sentences += ["Remove run_functions_eagerly(True)" + (f" at {site}." if site else ".")]
        splices += [site.with_arguments({"run_eagerly": "False"}, ["run_eagerly"]) if site else []]
    if arguments:
        written = ", ".join(f"{name}={value}" for name, value in arguments.items())
        where = f" at {trainer.site}" if trainer.site else ""
        sentences += [f"Compile the model{where} with {written}."]
        splices += [trainer.site.with_arguments(arguments) if trainer.site else []]
    if mode.precision:
        call = f'keras.mixed_precision.set_global_policy("{mode.precision}")'
        sentences += [f"Call {call} before the model is built."]
        splices += [lines.at_start_of(script.model_function, call)]
    edits = [splice for some in splices for splice in some] if all(splices) else []
    sentences += ["The step is then a graph instead of eager."] * trainer.is_eager
    return Fix(" ".join(sentences), edits, mode=mode, caveats=caveats)


def graph(step: Step) -> Fix:
    if not step.trainer.is_eager:
        raise Skipped("the step already is a graph")
    return fix_of(step, Mode())


def xla(step: Step) -> Fix:
    if step.trainer.model.jit_compile:
        raise Skipped("the step already uses it")
    if step.shapes > _FEW_SHAPES:
        raise Skipped("the batches come in many shapes, and XLA would compile for each")
    return fix_of(step, Mode(jit_compile=True), "XLA alters the numerics in the last digits.")


def without_xla(step: Step) -> Fix:
    if not step.trainer.model.jit_compile or step.trainer.is_eager:
        raise Skipped("the step does not use XLA")
    caveats = ["It alters the numerics in the last digits."]
    if step.shapes > _FEW_SHAPES:
        caveats += [
            "XLA compiles again for each new shape of batch, so the gain shrinks once it has seen "
            "them all. Padding to a few fixed lengths would also end that."
        ]
    return fix_of(step, Mode(jit_compile=False), *caveats)


def steps_per_execution(step: Step) -> Fix:
    count = 32 if step.seconds < _TINY_STEP else 8
    if private.steps_an_execution(step.trainer.model) >= count:
        raise Skipped("the script already has that")
    if step.seconds > _SHORT_STEP:
        raise Skipped("a step is too long for Python's share of it to matter")
    if schedules.changes_in([step.script.file]).has_batch_callback:
        raise Skipped(f"a callback of yours works on each batch, and would see only one in {count}")
    is_keras_2 = not hasattr(step.trainer.model, "compiled")
    if (
        is_keras_2
        and (last := step.script.last)
        and last.dataset.cardinality() == tf.data.UNKNOWN_CARDINALITY
        # Keras knows the length of a pipeline that it made itself.
        and any(stage.site for stage in last.upstream())
    ):
        raise Skipped("Keras 2 allows it only for data of a known length")
    caveat = f"Batch callbacks then run once in {count} steps."
    return fix_of(step, Mode(steps_per_execution=count), caveat)


def mixed_precision(step: Step) -> Fix:
    if any("16" in layer.compute_dtype for layer in private.layers_of(step.trainer.model)):
        raise Skipped("the model already uses it")
    if not step.script.model_function:
        raise Skipped("the model keeps the precision with which it was built")
    gpus = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    has_bfloat16 = any(gpu.get("compute_capability", (0, 0)) >= _BFLOAT16_FROM for gpu in gpus)
    mode = Mode(precision="mixed_bfloat16" if has_bfloat16 else "mixed_float16")
    return fix_of(step, mode, "It alters the numerics, so check the final accuracy.")


def require_same_loss(step: Step, changed: Trainer, mode: Mode) -> None:
    kind = "mixed" if mode.precision else step.device
    tolerance = _TOLERANCES["random" if changed.is_random else kind]
    ours, theirs = changed.early_loss, step.trainer.early_loss
    if not abs(ours - theirs) <= tolerance * abs(theirs):
        raise Skipped(f"the early loss would be {ours:.4g} instead of {theirs:.4g}")

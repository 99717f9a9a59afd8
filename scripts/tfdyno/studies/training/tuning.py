"""Settings that are tried against TensorFlow's defaults. Each changes one case in one thing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tfdyno.measure.cases import Case

ONEDNN_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"
_HALF_PRECISION = {"cpu": "mixed_bfloat16", "gpu": "mixed_float16"}
Change = tuple[str, str | int]  # a setting of the case, which also goes into its `params`


def _changes(kinds: Sequence[str], device: str, cores: int) -> Iterator[Change]:
    if "onednn" in kinds and device == "cpu":
        # Only TensorFlow knows which of the two is its default. That one is then skipped.
        yield from (("onednn", "on"), ("onednn", "off"))
    if "threads" in kinds and device == "cpu":
        yield from (("threads", count) for count in (cores // 2, cores // 8) if count)
    if "precision" in kinds:
        yield "precision", _HALF_PRECISION[device]


def cases_for(plain: Case, kinds: Sequence[str], cores: int) -> Iterator[Case]:
    for name, value in _changes(kinds, plain.device, cores):
        if name != "precision" or plain.settings[name] == "float32":
            yield replace(
                plain,
                params=",".join(filter(None, [plain.params, f"{name}={value}"])),
                settings={**plain.settings, name: value, "tuned": name, "only_steady": True},
                reference=plain.key,
                tentative=True,
            )


def change_of(case: Case) -> Change | None:
    return (name, case.settings[name]) if (name := case.settings.get("tuned")) else None


def without_change(case: Case) -> Case:
    return replace(case, params=case.params.rpartition(",")[0]) if change_of(case) else case


def variables_of(case: Case) -> Mapping[str, str]:
    """TensorFlow reads these when it is imported."""
    wanted = case.settings.get("onednn")
    return {ONEDNN_VARIABLE: str(int(wanted == "on"))} if wanted else {}


def line_for(name: str, value: object) -> str:
    """What a user pastes to get this setting. The worker runs the lines for the threads."""
    return {
        "onednn": f"export {ONEDNN_VARIABLE}={int(value == 'on')}",
        "threads": f"tf.config.threading.set_intra_op_parallelism_threads({value})\n"
        f"tf.config.threading.set_inter_op_parallelism_threads({value})",
        "precision": f'keras.config.set_dtype_policy("{value}")',
        "steps_per_execution": f"model.compile(..., steps_per_execution={value})",
        "batch_size": f"model.fit(..., batch_size={value})",
    }[name]

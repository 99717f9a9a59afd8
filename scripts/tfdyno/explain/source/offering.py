"""Asks each fix whether it applies to the script that has just run."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace

from tfdyno.explain.cases import NOT_APPLICABLE
from tfdyno.explain.patched import Offer, SourceFix
from tfdyno.explain.source import (
    arrays,
    batches,
    graphs,
    precision,
    predicting,
    process,
    regularizers,
    shuffling,
    workers,
)
from tfdyno.probe import splices
from tfdyno.probe.ledger import LEDGER
from tfdyno.probe.running import Projection
from tfdyno.training import own_code
from tfdyno.util.errors import Skipped
from tfdyno.util.files import digest

Maker = Callable[[Projection], SourceFix]
_FOR_ANY_DEVICE: dict[str, Maker] = {
    "workers": workers.fix,
    "direct_call": predicting.fix,
    "tf_function": graphs.fix,
    "validation_batch_size": batches.for_validation,
    "early_shuffle": shuffling.fix,
    "arrays": arrays.fix,
    "without_regularizer": regularizers.fix,
    "batch_size": batches.for_training,
}
_FOR_A_CPU: dict[str, Maker] = {
    "float32": precision.fix,
    "onednn": process.onednn,
    "thread_counts": process.threads,
}


def makers_for(device: str) -> dict[str, Maker]:
    def only_for_a_cpu(projection: Projection) -> SourceFix:
        raise Skipped("it is for a CPU", NOT_APPLICABLE)

    others = _FOR_A_CPU if device == "cpu" else dict.fromkeys(_FOR_A_CPU, only_for_a_cpu)
    return {**_FOR_ANY_DEVICE, **others}


def with_fixes(offer: Offer, projection: Projection, makers: Mapping[str, Maker]) -> Offer:
    fixes, obstacles = dict(offer.fixes), dict(offer.obstacles)
    for name, make in makers.items():
        try:
            fix = make(projection)
            if LEDGER.is_endless:
                raise Skipped("the script has no end, up to which two runs could be compared")
            fixes[name] = fix
        except Skipped as skipped:
            obstacles[name] = str(skipped), skipped.cause
        except Exception as error:  # a fix may call the user's code in ways that it does not expect
            traceback.print_exc()
            obstacles[name] = f"it does not fit: {own_code.described(error)}", NOT_APPLICABLE
    files = {splice.file for fix in fixes.values() for splice in fix.splices}
    return replace(
        offer,
        seconds=projection.seconds_by_kind,
        is_complete=projection.is_complete,
        fixes=fixes,
        obstacles=obstacles,
        sources={file: digest(splices.source_of(file).decode()) for file in files},
    )

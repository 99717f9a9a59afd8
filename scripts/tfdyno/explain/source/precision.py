"""Lets a script compute in float32 where it has no GPU, and as before where it has one."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tfdyno.explain.patched import SourceFix
from tfdyno.explain.source import syntax
from tfdyno.probe import layers, modes, splices
from tfdyno.probe.ledger import CALLBACK, INPUT, PREDICT, STEP, VALIDATION
from tfdyno.probe.running import Projection

_SWITCHES = ("set_global_policy", "set_dtype_policy", "set_floatx")


def fix(projection: Projection) -> SourceFix:
    found = list(settings())
    if not (found and projection.share(*layers.calls) >= syntax.WORTH_IT):
        raise syntax.not_applicable("no costly step computes in 16 bits")
    edits = []
    for file, value in found:
        text = splices.text_of(file, value)
        text = f"({text})" if isinstance(value, ast.IfExp) else text
        edits.append(splices.replaced(file, value, f'{text} if {modes.HAS_A_GPU} else "float32"'))
    caveat = "It alters the numerics on a CPU, where they become more exact."
    kinds = (INPUT, STEP, VALIDATION, CALLBACK, PREDICT)  # the model may work in any of them
    return SourceFix("Compute in float32 unless there is a GPU.", edits, [caveat], kinds=kinds)


def settings() -> Iterator[tuple[str, ast.expr]]:
    """Where the script asks for the 16 bits that its layers have, each with its file."""
    called = (call.callee for step in layers.calls.values() for call in step.values())
    if not (half := [layer for layer in called if "16" in getattr(layer, "compute_dtype", "")]):
        return
    for file, call in syntax.everywhere(ast.Call):
        if syntax.name_of(call) in _SWITCHES:
            given = [*call.args, *(keyword.value for keyword in call.keywords)]
            yield from ((file, v) for v in given[:1] if "float32" not in ast.unparse(v))
    for site in dict.fromkeys(map(layers.site_of, half)):
        if site and (value := site.argument("dtype")):
            yield site.file, value

"""Times one case in a worker. The cases of the unchanged script share one, which runs it once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tfdyno.explain import in_turns, patched, whole
from tfdyno.explain.cases import PATCHED, SCRIPT, Options
from tfdyno.measure import cache
from tfdyno.measure.cases import Case
from tfdyno.measure.timing import Trial
from tfdyno.probe import containment
from tfdyno.training import own_code
from tfdyno.util.errors import TfdynoError

if TYPE_CHECKING:
    from tfdyno.explain.parts import Parts

_FOR_A_PACKAGE = "Name the Python that has it with --python"
_set_up: dict[str, Parts | TfdynoError] = {}


def measure(case: Case[Options], data: Path | None) -> Trial:
    if name := case.settings.get("name"):
        case = replace(case, workload=name)
    if name and case.variant == SCRIPT:
        with _blaming(case):
            replicate = in_turns.measure(case)
        yield 1
        return replicate
    if case.variant in PATCHED:
        replicate = patched.measure(case)
        yield 1
        return replicate
    with own_code.blaming(case.workload):
        return (yield from _parts_of(case).measure(case))


def _parts_of(case: Case[Options]) -> Parts:
    """What fails, hangs or crashes does so once, rather than for each of the script's cases."""
    if case.workload not in _set_up:
        try:
            with cache.attempt(case.workload), _blaming(case):
                ran = whole.run(case)
                from tfdyno.explain.parts import Parts

                _set_up[case.workload] = Parts(case, ran)
        except TfdynoError as error:
            _set_up[case.workload] = error
    if isinstance(found := _set_up[case.workload], TfdynoError):
        raise found
    return found


@contextmanager
def _blaming(case: Case[Options]) -> Iterator[None]:
    try:
        with own_code.blaming(case.workload, _FOR_A_PACKAGE):
            yield
    except TfdynoError as error:
        if held := containment.current.held_back():
            error.args = (f"{error}. The cause may be that tfdyno held back a request to {held}",)
        raise

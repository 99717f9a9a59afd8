"""Runs the whole script once in a worker, shortened. It leaves importing TensorFlow to that."""

from __future__ import annotations

import os
import platform
import shlex
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfdyno.explain.cases import ARGUMENTS_VARIABLE, DATASET, MODEL, PATCHED, Options, wants_patch
from tfdyno.explain.observations import Cause, CostLine, Observations, Whole
from tfdyno.measure.cases import Case, Replicate
from tfdyno.probe import containment, imports, losses, revision, running
from tfdyno.probe.ledger import LEDGER, Account
from tfdyno.probe.running import Projection
from tfdyno.probe.sampling import Samples
from tfdyno.util.errors import BadRequest
from tfdyno.util.installation import LOCKED_VARIABLE

if TYPE_CHECKING:
    from tfdyno.explain.loading import Script

_PATIENCE = 2  # times the case's seconds, for each loop


@dataclass
class Ran:
    projection: Projection
    functions: Script | None  # of a file with `dataset()` or `model()`
    device: str
    began: float  # by the wall clock
    took: float
    early: losses.Losses

    def replicate(self, causes: Sequence[tuple[Account, Cause]] = ()) -> Replicate:
        from tfdyno.training import devices

        ran_on = devices.short_name(devices.find(self.device))
        costs, training = self.projection.costs, self.projection.training
        whole = Whole(
            tuple((self._line(account), seconds) for account, seconds in costs.items()),
            _python(),
            self.projection.is_complete,
            self._line(training.input) if training else None,
            not training or training.model is not None,
            tuple((self._line(account), cause) for account, cause in causes if account in costs),
        )
        replicate = Replicate({"steady": [sum(costs.values())]}, 1, "runs/s", ran_on)
        return Observations(remarks=tuple(self.projection.remarks), whole=whole).attach_to(
            replicate
        )

    def _line(self, account: Account) -> CostLine:
        name = "" if account.name == account.kind else account.name
        code = getattr(self.functions and self.functions.model_function, "__code__", None)
        if code and not account.file:  # tfdyno has called `fit`, so the line is that of `model()`
            return CostLine(account.kind, name, code.co_filename, code.co_firstlineno)
        return CostLine(account.kind, name, account.file, account.line)


def run(case: Case[Options], between_passes: Callable[[Samples], None] | None = None) -> Ran:
    options, loaded = case.settings, list["Script"]()
    arguments = shlex.split(os.environ.pop(ARGUMENTS_VARIABLE, ""))
    if not (options["parts"] or containment.current.is_enforced):
        raise BadRequest(
            "this system can neither give the script a private copy of your files nor forbid its "
            "writes, so it was not run. That needs macOS, or Linux 5.13 with user namespaces or "
            "Landlock. In Docker, add `--cap-add SYS_ADMIN --security-opt apparmor=unconfined`"
        )

    def call_functions(parts: list[str], names: Mapping[str, Any] | None = None) -> None:
        from tfdyno.explain.loading import Script

        loaded.append(Script.load({**options, "parts": parts}, names))
        loaded[0].use_once(options.get("batch_size", 32))

    def script() -> None:
        if options["parts"]:
            sys.argv = [options["file"]]
            return call_functions(options["parts"])
        if module := options.get("module"):
            return running.run_module(module, arguments, options["directory"] or str(Path.cwd()))
        running.run_file(Path(options["file"]), arguments)
        names = vars(sys.modules["__main__"])
        parts = [part for part in (DATASET, MODEL) if type(names.get(part)) is type(script)]
        if parts and LEDGER.work_began is None:  # what looked like training was something else
            call_functions(parts, names)
        return None

    revision.check_out()
    imports.after("tensorflow", lambda module: _keep_to(case.device))
    is_compared = wants_patch() or case.variant in PATCHED or "name" in options
    losses.watch(options["seed"], in_graphs=is_compared)
    began = time.time()
    projection = running.project(
        script, _PATIENCE * options["seconds"], case.device, between_passes
    )
    if not (projection.has_worked or loaded):
        raise BadRequest(
            f"{case.workload} never trains or predicts: it ended with no call of fit or predict, "
            "and no GradientTape. If it needs arguments for that, put them after `--`"
        )
    took = time.time() - began
    return Ran(projection, next(iter(loaded), None), case.device, began, took, losses.early())


def _keep_to(device: str) -> None:
    from tfdyno.training import devices

    devices.keep_to(device)


def _python() -> str:
    names = {"tensorflow": "TensorFlow", "keras": "Keras", "tf_keras": "tf_keras"}
    versions = (
        f", {title} {version}"
        for name, title in names.items()
        if (version := getattr(sys.modules.get(name), "__version__", ""))
    )
    which = "tfdyno's own environment" if os.environ.get(LOCKED_VARIABLE) else sys.executable
    return f"{which} (Python {platform.python_version()}{''.join(versions)})"

"""Runs a script as `explain` does, in a real worker, but only for its projection."""

import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import pytest

from tfdyno.explain.observations import Observations
from tfdyno.measure import rounds
from tfdyno.measure.precision import Goal
from tfdyno.measure.tasks import Options, Task
from tfdyno.studies import job, setups
from tfdyno.studies.study import Context

WITHOUT_RIGHTS = ["setpriv", "--bounding-set=-all,+setfcap", "--inh-caps=-all"]
NO_NAMESPACES = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
# Each leads to another way of keeping a script's writes private.
WAYS = {
    "as it is": [],
    "without root's rights": ["unshare", "-Ur", *WITHOUT_RIGHTS],
    "as in Docker": ["unshare", "-Ur", "sh", "-c", NO_NAMESPACES, "sh", *WITHOUT_RIGHTS],
}


def prefix_of(way):
    if subprocess.run([*WAYS[way], "true"]).returncode:
        pytest.skip("this system has no user namespaces")
    return WAYS[way]


@dataclass
class Projected:
    failure: str
    costs: dict
    remarks: str
    printed: str
    is_complete: bool = False
    causes: tuple = ()

    def seconds(self, kind=None):
        return sum(seconds for line, seconds in self.costs.items() if kind in (None, line.kind))

    def line(self, kind):
        return max((line for line in self.costs if line.kind == kind), key=self.costs.get)


def project(
    script, text="", *arguments, python=sys.executable, seconds=0.1, prefix=(), module=None
):
    """`prefix` is a command that starts the worker."""
    if text:
        script.write_text(textwrap.dedent(text).lstrip("\n"))
    settings = job.JobSettings(
        None if module else [str(script)],
        module,
        shlex.join(arguments),
        directory=str(script.parent),
        seconds=seconds,
    )
    cases = job.STUDY.cases(settings, Context(digests=job.STUDY.digests(settings)))
    setup = setups.for_study(job.STUDY, "cpu", setups.Python(str(python)), settings=settings)
    setup.command[:0] = prefix
    task, own = (
        Task(next(c for c in cases if c.variant == "script"), setup),
        script.parent.with_name(f"{script.parent.name}-worker"),
    )
    own.mkdir(exist_ok=True)
    with (own / "log").open("w") as log:
        options = Options(timeout=240, scratch=own / "scratch", log=log.fileno())
        series = rounds.measure([task], Goal(1), options)[task]
    assert not (own / "scratch").exists()
    printed = (own / "log").read_text()
    if not series.replicates:
        return Projected(series.reason, {}, "", printed)
    seen = Observations.of(series.replicates[0])
    whole = seen.whole
    causes = tuple(cause for _, cause in whole.causes)
    return Projected(
        "", dict(whole.costs), " ".join(seen.remarks), printed, whole.is_complete, causes
    )

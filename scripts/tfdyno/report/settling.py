"""The commands that would settle what a comparison of two runs has left open."""

import shlex
from collections.abc import Iterator, Sequence

from tfdyno.machine.description import Fingerprint
from tfdyno.results.comparison import Change
from tfdyno.results.conditions import DISTURBED
from tfdyno.results.summaries import Pair
from tfdyno.util.text import counted

_OWN_SCRIPT = "job"  # the study, for which `versus` takes the script itself


def advice(changes: Sequence[Change]) -> list[str]:
    disturbed = [c for c in changes if c.reason.startswith(DISTURBED) and c.is_open]
    in_open_pools = [
        c for c in changes if c.pool and c.pool.judgement.is_open and not c.is_regression
    ]
    pairs = [(c.base, c.new) for c in (*disturbed, *in_open_pools) if c.base and c.new]
    if not pairs:
        return []
    lines = [f"The runs were {DISTURBED} {counted(len(disturbed), 'case')}."] * bool(disturbed)
    studies = sorted({new.case.study for _, new in pairs})
    again = shlex.join(["tfdyno", "run", "--again", *_choosing(studies)])
    return [
        *lines,
        "To settle what is unclear, time both ways side by side. Add the options of your run to:",
        *(f"  {command}" for command in dict.fromkeys(_commands(pairs))),
        f"Or measure again while the machine is idle: {again}",
    ]


def _choosing(studies: Sequence[str]) -> list[str]:
    return [word for study in studies for word in ("--study", study)]


def _commands(pairs: Sequence[Pair]) -> Iterator[str]:
    by_setups: dict[tuple[str, ...], dict[str, None]] = {}
    for base, new in pairs:
        was, now = base.measurement.fingerprint, new.measurement.fingerprint
        setups = [
            word
            for option, own, other in (("--base", was, now), ("--new", now, was))
            if own and other and (keys := list(_keys(own, other)))
            for word in (option, *keys)
        ]
        if new.case.study == _OWN_SCRIPT:
            words = [new.case.workload, *(setups or ["--base", "rev=HEAD"])]
            yield shlex.join(["tfdyno", "versus", *words])
        else:
            by_setups.setdefault(tuple(setups), {})[new.case.study] = None
    for known, studies in by_setups.items():
        command = shlex.join(["tfdyno", "versus", *_choosing(sorted(studies)), *known])
        yield command if known else f"{command} --base KEY=VALUE   # what you changed, as it was"


def _keys(own: Fingerprint, other: Fingerprint) -> Iterator[str]:
    """What `versus` must be told so that a setup is like `own` where the two differ."""
    cores = own["hardware"]["usable_cores"]
    if cores < other["hardware"]["usable_cores"]:
        yield f"cores={cores}"
    for name, value in own.get("variables", {}).items():
        if value and other.get("variables", {}).get(name) != value:
            yield f"env.{name}={value}"
    pins = [
        f"{name}=={version}"
        for name, version in own["libraries"].items()
        if name != "python" and other["libraries"].get(name, version) != version
    ]
    if pins:
        yield f"pip={' '.join(pins)}"

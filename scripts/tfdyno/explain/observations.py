"""What a worker found out about a script besides its timings, and how a replicate carries that."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from tfdyno.measure.cases import LABEL, Note, Replicate
from tfdyno.probe.splices import Splice


class Nature(str, Enum):
    """What is special about a stage of the input."""

    PLAIN = ""
    HOLDS_GIL = "gil"
    WAITS = "waits"
    GENERATOR = "generator"
    OPAQUE = "opaque"  # it was made in a way that could not be watched


@dataclass(frozen=True)
class StageLine:
    """A stage of the input, and the user's line that made it, if one did."""

    name: str
    nature: Nature = Nature.PLAIN
    file: str = ""
    line: int = 0
    code: str = ""

    @property
    def place(self) -> str:
        return f"{Path(self.file).name} line {self.line}" if self.file else ""


@dataclass(frozen=True)
class CostLine:
    """One of the things that a script spends its time on, and the user's line for it."""

    kind: str
    name: str = ""
    file: str = ""
    line: int = 0

    @property
    def place(self) -> str:
        return f"{Path(self.file).name} line {self.line}" if self.file else ""


PRECISION = "the precision"  # the name of a cause


@dataclass(frozen=True)
class Cause:
    """What lies behind a cost."""

    name: str
    file: str
    line: int
    share: float  # of that cost, roughly
    text: str = ""  # follows the name and the place. Empty for a plain part, such as a layer

    @property
    def place(self) -> str:
        return f"{Path(self.file).name} line {self.line}" if self.file else ""


@dataclass(frozen=True)
class Whole:
    """What a whole run of the script would take."""

    costs: tuple[tuple[CostLine, float], ...]  # each with its seconds
    python: str  # which one ran it, in words
    is_complete: bool = True  # if not, it takes longer than that
    timed_input: CostLine | None = None  # that of the training which the rates are of
    has_fit: bool = True  # if not, that training is a loop of the user's
    causes: tuple[tuple[CostLine, Cause], ...] = ()  # only the first round looks for them


@dataclass(frozen=True)
class Edits:
    """All that it takes to make a patch from the user's files."""

    splices: tuple[Splice, ...]
    digest: str  # of the changed texts that were measured


@dataclass(frozen=True)
class Change:
    """What a fix does to the script."""

    text: str = ""
    diff: str = ""
    caveats: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()  # the fixes that it combines
    edits: Edits | None = None  # if the script was run with them, and they may go into a patch


@dataclass(frozen=True)
class Observations:
    stages: tuple[tuple[StageLine, float], ...] = ()  # each with its seconds for an example
    change: Change | None = None
    remarks: tuple[str, ...] = ()
    labels: tuple[Note, ...] = ()
    whole: Whole | None = None

    def attach_to(self, replicate: Replicate) -> Replicate:
        """As notes, which is how run files hold them, and where their secrets are taken out."""
        notes = replicate.notes
        notes += [
            Note("stage", s.nature.value, s.name, s.file, s.line, s.code) for s, _ in self.stages
        ]
        if self.stages:
            replicate.values["stage_seconds"] = [float(f"{t:.5g}") for _, t in self.stages]
        if whole := self.whole:
            notes += [Note("cost", c.kind, c.name, c.file, c.line) for c, _ in whole.costs]
            replicate.values["cost_seconds"] = [float(f"{t:.5g}") for _, t in whole.costs]
            notes += [Note("python", whole.python), *[Note("incomplete")] * (not whole.is_complete)]
            if causes := whole.causes:
                lines = [line for line, _ in whole.costs]
                notes += [Note("cause", c.text, c.name, c.file, c.line) for _, c in causes]
                replicate.values["cause_costs"] = [lines.index(line) for line, _ in causes]
                replicate.values["cause_shares"] = [round(cause.share, 3) for _, cause in causes]
            if timed := whole.timed_input:
                kind = "fit" if whole.has_fit else "loop"
                notes += [Note(kind, timed.kind, timed.name, timed.file, timed.line)]
        if change := self.change:
            notes += [Note("change", change.text, code=change.diff)]
            notes += [Note("caveat", caveat) for caveat in change.caveats]
            notes += [Note("part", name=name) for name in change.parts]
            if edits := change.edits:
                notes += [Note("splice", file=s.file, code=s.text) for s in edits.splices]
                notes += [Note("edits", name=edits.digest)]
                replicate.values["splice_starts"] = [splice.start for splice in edits.splices]
                replicate.values["splice_ends"] = [splice.end for splice in edits.splices]
        notes += [*(Note("remark", remark) for remark in self.remarks), *self.labels]
        return replicate

    @classmethod
    def of(cls, replicate: Replicate) -> Observations:
        def notes(kind: str) -> tuple[Note, ...]:
            return tuple(note for note in replicate.notes if note.kind == kind)

        def with_values(kind: str, one: str, other: str) -> Iterator[tuple[Note, float, float]]:
            return zip(notes(kind), replicate.values.get(one, ()), replicate.values.get(other, ()))

        natures = {nature.value: nature for nature in Nature}
        lines = (
            StageLine(n.name, natures.get(n.text, Nature.PLAIN), n.file, n.line, n.code)
            for n in notes("stage")
        )
        caveats, parts = (
            tuple(n.text for n in notes("caveat")),
            tuple(n.name for n in notes("part")),
        )

        def costs(*kinds: str) -> Iterator[CostLine]:
            return (CostLine(n.text, n.name, n.file, n.line) for k in kinds for n in notes(k))

        spent = tuple(zip(costs("cost"), replicate.values.get("cost_seconds", ())))
        causes = tuple(
            (spent[int(at)][0], Cause(n.name, n.file, n.line, share, n.text))
            for n, at, share in with_values("cause", "cause_costs", "cause_shares")
        )
        facts = not notes("incomplete"), next(costs("fit", "loop"), None), not notes("loop"), causes
        splices = tuple(
            Splice(n.file, int(start), int(end), n.code)
            for n, start, end in with_values("splice", "splice_starts", "splice_ends")
        )
        edits = next((Edits(splices, note.name) for note in notes("edits")), None)
        return cls(
            tuple(zip(lines, replicate.values.get("stage_seconds", ()))),
            next((Change(n.text, n.code, caveats, parts, edits) for n in notes("change")), None),
            tuple(note.text for note in notes("remark")),
            notes(LABEL),
            next((Whole(spent, note.text, *facts) for note in notes("python")), None),
        )

"""A change to a script: what it does to the pipeline and the model, and to the user's lines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfdyno.explain.step.trainer import Mode
from tfdyno.probe.splices import Splice, clash
from tfdyno.probe.tfdata.stages import Stage

Edit = Callable[[Stage], Stage]  # of a pipeline, by its last stage


@dataclass(frozen=True)
class Fix:
    text: str  # what to do, as a sentence
    splices: Sequence[Splice] = ()  # empty if no line of the user's could be found to change
    edits: Sequence[Edit] = ()
    mode: Mode = Mode()  # noqa: RUF009
    caveats: Sequence[str] = ()
    claims: frozenset[int] = frozenset()  # the stages that no other fix may change too

    def applied_to(self, last: Stage) -> Stage:
        for edit in self.edits:
            last = edit(last)
        return last

    def conflicts_with(self, other: "Fix") -> bool:
        ours, theirs = self.mode.changes, other.mode.changes
        return (
            bool(self.claims & other.claims)
            or any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())
            or clash(self.splices, other.splices)
        )

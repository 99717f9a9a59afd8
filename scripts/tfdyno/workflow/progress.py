"""What the jobs of one run tell each other and the user, through files in the run's folder."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfdyno.util import streams
from tfdyno.util.files import read_state, write_json
from tfdyno.workdir import paths
from tfdyno.workdir.plan import StudyJob

_LOOK_EVERY = 2  # seconds


def _file(run: str, job: StudyJob, ending: str) -> Path:
    return Path(paths.RUNS, run, job.path("progress/{target}/{study}-{device}") + ending)


def expect(run: str, job: StudyJob, seconds: float) -> None:
    write_json(_file(run, job, ".expected"), float(seconds))


def begin(run: str, job: StudyJob, on_cluster: bool) -> float:
    """Returns the seconds expected of the jobs that have not begun, and cannot run beside it."""
    own = _file(run, job, ".expected")
    own.unlink(missing_ok=True)
    others = own.parent.glob("*.expected") if on_cluster else own.parents[1].glob("*/*.expected")
    return sum(read_state(other, float) for other in others)


def pass_on(run: str, job: StudyJob, seconds: float) -> None:
    """Notes by how much the job stayed under its share of the run's time, or went over."""
    write_json(_file(run, job, ".unused"), float(seconds))


def passed_on(run: str, job: StudyJob) -> float:
    """The sum of those seconds, over the earlier jobs on its target and device."""
    earlier = _file(run, job, ".unused").parent.glob(f"*-{job.context.device}.unused")
    return sum(read_state(other, float) for other in earlier)


def post(run: str, job: StudyJob, line: str) -> None:
    """For a job on a cluster, whose output does not reach the terminal."""
    path = _file(run, job, ".lines")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", errors="backslashreplace") as lines:
        print(f"{job.target}: {line}", file=lines)


@contextmanager
def relayed(directory: Path, run: str) -> Iterator[None]:
    """Prints what jobs post meanwhile."""
    ended, seen = threading.Event(), Counter[Path]()

    def relay() -> None:
        is_last = False
        while not is_last:
            is_last = ended.wait(_LOOK_EVERY)
            for path in (directory / paths.RUNS / run).glob("progress/*/*.lines"):
                whole = path.read_text(encoding="utf-8", errors="replace").split("\n")[:-1]
                for line in whole[seen[path] :]:
                    streams.tell(line)
                seen[path] = len(whole)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()

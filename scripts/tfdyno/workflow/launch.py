"""Starts Snakemake for `tfdyno run`, and keeps its chatter in a log."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil

from tfdyno.errors import BadRequest
from tfdyno.files import write_json
from tfdyno.workflow import conda, invocation, paths
from tfdyno.workflow.plan import snakemake_command

_LOG = "logs/snakemake.log"
_NEWS = {
    r"Creating conda environment .*?([\w-]+)\.yaml": r"building the conda environment \1 (once)",
    r"Failed to install conda environment from pin file.*": r"warning: \g<0>",
    r"Job .* SLURM jobid (\d+) \(log: .*/rule_(.*)/\d+\.log": r"submitted Slurm job \1: \2",
    r".*(SLURM-job '\d+' failed, SLURM status is: '\w+')": r"warning: \1",
    r".*SLURM sbatch failed\. The error message was '(.*?)'?\.?$": r"error: \1",
}
_GRACE_SECONDS = 10


def launch(
    directory: Path,
    settings: dict[str, Any],
    use_conda: bool,
    goal: str | None,
    profile: str | None,
    extra: Sequence[str],
) -> int:
    """Returns the exit status. With `extra` arguments for Snakemake, all its output is shown."""
    run = invocation.new_name()
    with invocation.claim(directory, run):
        settings_file = directory / paths.RUNS / run / "config.json"
        write_json(settings_file, settings)
        environment = os.environ | {invocation.RUN_VARIABLE: run}
        prefix = None
        if use_conda:
            cache = conda.cache_folder(settings["cluster"]["environments"])
            environment |= conda.provide(cache)
            prefix = cache / "envs"
        command = snakemake_command(settings_file, use_conda, prefix, goal)
        command += ["--profile", profile] if profile else []
        (directory / _LOG).parent.mkdir(exist_ok=True)
        with (directory / _LOG).open("w", encoding="utf-8", buffering=1) as log:
            snakemake = subprocess.Popen(
                [*command, *extra],
                cwd=directory,
                env=environment,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
            try:
                _relay(snakemake, log, everything=bool(extra))
            except KeyboardInterrupt:
                invocation.note_exit(directory, run, invocation.INTERRUPTED)
                _stop(snakemake)
                print("\ninterrupted; the same command resumes from here", file=sys.stderr)
                return invocation.INTERRUPTED
        if snakemake.returncode == 0:
            return 0
        explained = invocation.noted_exits(directory, run)
        if not explained and not extra:
            print(_last_error(directory / _LOG), file=sys.stderr)
        is_bad_request = BadRequest.exit_status in (*explained, snakemake.returncode)
        return BadRequest.exit_status if is_bad_request else 1


def _relay(snakemake: subprocess.Popen[str], log: IO[str], everything: bool) -> None:
    for line in snakemake.stderr or ():
        log.write(line)
        if everything:
            sys.stderr.write(line)
            continue
        for pattern, message in _NEWS.items():
            if match := re.match(pattern, line):
                print(match.expand(message), flush=True)
    snakemake.wait()


def _stop(snakemake: subprocess.Popen[str]) -> None:
    """End the jobs too: unlike Ctrl-C, a signal to this process alone does not reach them."""
    with suppress(psutil.NoSuchProcess):
        jobs = psutil.Process(snakemake.pid).children(recursive=True)
        snakemake.send_signal(signal.SIGINT)
        for job in jobs:
            with suppress(psutil.NoSuchProcess):
                job.terminate()
    with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
        snakemake.communicate(timeout=_GRACE_SECONDS)
    snakemake.kill()


def _last_error(log: Path) -> str:
    text = log.read_text(encoding="utf-8")
    if refusal := re.search(r"^error: .*", text, re.MULTILINE):
        return refusal[0]
    if rules := re.findall(r"^Error in rule (\w+):", text, re.MULTILINE):
        return f"error: a job of the rule {rules[0]} was killed or crashed. See {log}"
    return "\n".join([*text.splitlines()[-15:], f"error: Snakemake stopped as above. See {log}"])

"""The disk study's rates, as ratios to fio's on the same files, in turns. It needs fio."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from tfdyno.machine.cold_reads import MANY_READERS, ColdFiles
from tfdyno.measure.timing import run_alone
from tfdyno.results import formatting
from tfdyno.results.statistics import Contrast, geometric_mean

# The number of files, and the bytes of each.
_SETS = {"shards": (MANY_READERS, 32 << 20), "small files": (640, 100_000)}


def with_fio(files: list[Path], readers: int, direct: bool) -> float:
    """Bytes a second. Each of its jobs drops a share of the files from the cache, and reads it."""
    command = ["fio", "--readonly", "--output-format=json", "--rw=read", "--group_reporting"]
    command += ["--thread", "--file_service_type=sequential", "--openfiles=1", "--loops=3"]
    command += ["--fadvise_hint=0", "--invalidate=1", f"--direct={direct:d}"]
    command += [f"--bs={min(files[0].stat().st_size, 4 << 20 if direct else 256 << 10)}"]
    command += ["--iomem_align=2m", "--time_based", "--runtime=1", "--ramp_time=200ms"] * direct
    for reader in range(readers):
        command += [
            "--name=reader",
            f"--filename={':'.join(f.name for f in files[reader::readers])}",
        ]
    # Huge pages for the buffers of direct reads, as ours have.
    variables = os.environ | ({"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"} if direct else {})
    printed = subprocess.check_output(command, cwd=files[0].parent, env=variables)
    return json.loads(printed)["jobs"][0]["read"]["bw_bytes"]


def with_tfdyno(files: list[Path], readers: int, direct: bool) -> float:
    return 1 / median(run_alone(ColdFiles(files, 10**12).slices(readers, 0.4, direct)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="on the disk to measure")
    parser.add_argument("--replicates", type=int, default=5)
    arguments = parser.parse_args()
    for name, (count, size) in _SETS.items():
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            files = [Path(folder, str(number)) for number in range(count)]
            for path in files:
                path.write_bytes(os.urandom(size))
            ways = [(1, False), (MANY_READERS, False), *[(MANY_READERS, True)] * (name == "shards")]
            for readers, direct in ways:
                pairs = [
                    [read(files, readers, direct) / 1e6 for read in (with_tfdyno, with_fio)]
                    for _ in range(arguments.replicates)
                ]
                ours, theirs = zip(*pairs, strict=True)
                print(
                    f"{name}, readers={readers}{', direct' * direct}: "
                    f"{formatting.figure(geometric_mean(ours).value)} MB/s, "
                    f"{formatting.times(Contrast.paired(ours, theirs).estimate())} fio's"
                )


if __name__ == "__main__":
    main()

"""`tfdyno pack` against the loop of TensorFlow's TFRecord tutorial, and against other packers.

tfdyno is timed as a whole command, with its start-up. The others are timed without their imports.
Needs tfdyno's test dependencies, and for `memory` 25 GB of disk.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from PIL import Image

from tfdyno.results.statistics import geometric_mean

PEERS = Path(__file__).with_name("pack_peers.py")
SIDE, PHOTO_BYTES, CLASSES, ROWS = 224, 80_000, 10, 1_000_000


def make_photos(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Random parts of the photos that come with scikit-learn, each saved at about 80 kB."""
    package = find_spec("sklearn")
    assert package and package.origin
    originals = sorted(Path(package.origin).parent.glob("datasets/images/*.jpg"))
    random, files = np.random.default_rng(0), []
    for number in range(100):
        left, top = random.integers(0, 100, 2).tolist()
        with Image.open(originals[number % len(originals)]) as original:
            photo = original.crop((left, top, left + 440, top + 327)).resize(size)
        tries = [io.BytesIO() for _ in range(80, 101)]
        for quality, file in enumerate(tries, 80):
            photo.save(file, "JPEG", quality=quality)
        files.append(min((t.getvalue() for t in tries), key=lambda t: abs(len(t) - PHOTO_BYTES)))
    write_images(folder, files, count)


def write_images(folder: Path, files: list[bytes], count: int) -> None:
    for label in range(CLASSES):
        (folder / f"class_{label}").mkdir(parents=True)
    for number in range(count):
        # What follows a JPEG's end makes each file different.
        content = files[number % len(files)] + number.to_bytes(4)
        (folder / f"class_{number % CLASSES}/photo_{number:07}.jpg").write_bytes(content)


def table_part(rows: int, seed: int) -> pa.Table:
    """Ten columns of floats, nine of integers, and a label."""
    random = np.random.default_rng(seed)
    floats = {f"x{n}": random.normal(0, 100, rows).round(3) for n in range(10)}
    integers = {f"n{n}": random.integers(0, 10 ** (1 + n % 5), rows) for n in range(9)}
    return pa.table(floats | integers | {"label": random.integers(0, 2, rows)})


def make_table(path: Path, is_enough: Callable[[int], bool]) -> None:
    kind = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    rows = 0
    with kind(path, table_part(1, 0).schema) as writer:
        while not is_enough(rows):
            writer.write_table(table_part(500_000, rows))
            rows += 500_000


def pack(source: Path, output: Path, *options: object) -> list[str]:
    words = [sys.executable, "-m", "tfdyno", "pack", source, "--output", output, *options]
    return list(map(str, words))


def ours(source: Path, *options: object) -> Callable[[Path], float]:
    def run(output: Path) -> float:
        start = time.perf_counter()
        subprocess.run(pack(source, output, *options), check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start

    return run


def peer(python: str, name: str, source: Path, side: int, output: Path) -> float:
    words = [python, PEERS, name, source, output, side]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{name} failed:\n{done.stderr[-2000:]}")
    return float(done.stdout.split()[-1])


def compare(
    title: str, count: int, cases: Mapping[str, Callable[[Path], float]], output: Path, rounds: int
) -> None:
    """The cases take turns. The first is tfdyno."""
    seconds: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(rounds):
        for name, run in cases.items():
            os.sync()  # or one case's files would be flushed during the next
            seconds[name].append(run(output))
            shutil.rmtree(output, ignore_errors=True)
    own = seconds.pop("tfdyno")
    print(f"{title}: tfdyno {count / median(own):,.0f} a second", flush=True)
    for name, times in seconds.items():
        ratio = geometric_mean([a / b for a, b in zip(times, own, strict=True)])
        print(
            f"  {ratio.value:.2f}× ({ratio.low:.2f} to {ratio.high:.2f}) {name}, "
            f"at {count / median(times):,.0f} a second",
            flush=True,
        )


def photos(scratch: Path, arguments: argparse.Namespace) -> None:
    for width, height in ((500, 375), (640, 480)):
        make_photos(source := scratch / "photos", arguments.photos, (width, height))
        for side in (0, SIDE):
            pythons = {"tutorial": sys.executable}
            pythons |= {"tutorial_antialiased": sys.executable} if side else {}
            if width == 500:
                pythons |= {"image_folder": sys.executable, **dict(arguments.peer)}
            cases = {"tfdyno": ours(source, *["--resize", side] * bool(side))}
            cases |= {n: partial(peer, python, n, source, side) for n, python in pythons.items()}
            title = f"photos of {width}×{height}, {f'resized to {side}' if side else 'checked'}"
            compare(title, arguments.photos, cases, scratch / "out", arguments.replicates)
        shutil.rmtree(source)


def tables(scratch: Path, arguments: argparse.Namespace) -> None:
    for source in (scratch / "table.csv", scratch / "table.parquet"):
        make_table(source, lambda rows: rows >= ROWS)
        cases: dict[str, Callable[[Path], float]] = {
            "tfdyno": ours(source, "--label", "label"),
            "rows": partial(peer, sys.executable, "rows", source, 0),
        }
        compare(source.name, ROWS, cases, scratch / "out", arguments.replicates)


def peak_memory(command: list[str]) -> tuple[float, float]:
    """Seconds, and the most megabytes that the command and its workers held together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, peak / 1e6


def memory(scratch: Path, arguments: argparse.Namespace) -> None:
    def measure(title: str, source: Path, *options: object) -> None:
        output = scratch / "out"
        os.sync()
        seconds, used = peak_memory(pack(source, output, "--fractions", ".8,.1,.1", *options))
        print(
            f"{title}: {seconds:.1f} s, {used:.0f} MB: {used / loop:.2f} of the loop's", flush=True
        )
        shutil.rmtree(output)
        shutil.rmtree(source) if source.is_dir() else source.unlink()

    Image.effect_noise((32, 32), 50).save(file := io.BytesIO(), "JPEG")
    write_images(small := scratch / "few", [file.getvalue()], 1000)
    words = [sys.executable, PEERS, "tutorial", small, scratch / "loop", 0]
    loop = peak_memory(list(map(str, words)))[1]
    print(f"the tutorial's loop, on 1,000 images: {loop:.0f} MB")
    for count in (100_000, 1_000_000):
        write_images(scratch / "many", [file.getvalue()], count)
        measure(f"{count:,} images of 32×32", scratch / "many")
    for size in (500_000_000, 5_000_000_000):
        table = scratch / "large.csv"
        make_table(table, partial(has_size, table, size))
        measure(f"a CSV file of {size / 1e9} GB", table, "--label", "label")


def has_size(path: Path, size: int, rows: int) -> bool:
    return path.stat().st_size >= size


def main() -> None:
    parts = {"photos": photos, "tables": tables, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--photos", type=int, default=10_000)
    parser.add_argument("--replicates", type=int, default=5)
    parser.add_argument(
        "--peer",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "PYTHON"),
        help="litdata or img2dataset, and a Python that has it",
    )
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), arguments)


if __name__ == "__main__":
    main()

"""Each tf.data variant as lines of Python, which the study runs and the report shows."""

import math
from typing import Any

from tfdyno.studies.pipeline.options import Options

_AUTO = "num_parallel_calls=tf.data.AUTOTUNE"
_PREFETCH = "dataset = dataset.prefetch(tf.data.AUTOTUNE)"
_MAP_BATCH_BYTES = 4_000_000
_SHUFFLE = "shuffle(10_000)"


def run(code: str, **names: object) -> Any:
    """Executes a snippet with `names` as its variables, and returns its `dataset`."""
    exec(code, names)
    return names["dataset"]


def _map_batch(options: Options, cores: int) -> int:
    """The tuned map's batch size: a few megabytes, but at least two batches a core."""
    if not options.get("shape"):
        return 32  # of encoded records, which may each grow a hundredfold
    row_bytes = math.prod(options["shape"]) * (1 if "input" in options else 4)
    wanted = max(2, min(_MAP_BATCH_BYTES // row_bytes, options["rows"] // (2 * cores), 1024))
    return 1 << wanted.bit_length() - 1


def for_map(variant: str, options: Options, cores: int = 1) -> str:
    calls = f"num_parallel_calls={options['calls']}" if "calls" in options else _AUTO
    order = ", deterministic=False" if "ordered" in options else ""
    return {
        "baseline": "dataset = dataset.map(function)",
        "parallel": f"dataset = dataset.map(function, {calls}{order})",
        # A short pass is over before the tuner has found anything, and pays for its threads.
        "tuned": (
            f"dataset = dataset.batch({_map_batch(options, cores)})\n"
            f"dataset = dataset.map(function, num_parallel_calls={cores})\n"
            "options = tf.data.Options()\noptions.autotune.enabled = False\n"
            "dataset = dataset.with_options(options)"
        ),
    }.get(variant, "")


def for_reading(variant: str, options: Options) -> str:
    compression = ', "GZIP"' if "compression" in options else ""
    records = "dataset = tf.data.TFRecordDataset(files)"

    def mixed(stages: str = "", block: int = 1) -> str:
        return (
            "dataset = tf.data.Dataset.from_tensor_slices(files).interleave(\n"
            f"    lambda path: tf.data.TFRecordDataset(path{compression}){stages},\n"
            f"    cycle_length=4, block_length={block}, {_AUTO})\n"
        )

    # Threads hand over whole batches. A user's features may be sparse, which `rebatch` refuses.
    parsed = f"map(parse, {_AUTO})"
    interleaved = f"{mixed('.batch(1024)')}dataset = dataset.{parsed}.rebatch(128)\n"
    if "files" in options:
        interleaved = f"{mixed('.batch(128)')}dataset = dataset.rebatch(128).{parsed}\n"
    shuffled = f"{records}.{_SHUFFLE}.batch(128).map(parse)"
    if "read" in options:
        shuffled = f"{mixed(block=32)}dataset = dataset.{_SHUFFLE}.batch(128).{parsed}\n{_PREFETCH}"
    elif "cache" in options:
        shuffled = (
            f"{records}.batch(128).map(parse).unbatch()\n"
            f"dataset = dataset.cache().{_SHUFFLE}.batch(128)"
        )
    return {
        "baseline": f"{records}.map(parse).batch(128)",
        "batched": f"{records}.batch(128).map(parse)",
        "interleaved": interleaved + _PREFETCH,
        "tuned": (  # as training reads, in an order that every back end can follow
            f"{mixed(block=32)}dataset = dataset.batch(128).{parsed}\n"
            "dataset = dataset.cache().prefetch(tf.data.AUTOTUNE)"
        ),
        "shuffled": shuffled,
    }.get(variant, "")

"""Writes the plain TensorFlow code that reads a data set. Outside text enters it only by `repr`."""

import re
from collections.abc import Iterator

from tfdyno.records.contents import Contents
from tfdyno.records.features import MISSING_INTEGER, Feature

_LARGEST_BUFFER, _BUFFER_BYTES = 10_000, 256 << 20
# Its pixels are class numbers, which must not be averaged.
_MASK = re.compile("mask|seg|label|annot|instance|trimap", re.IGNORECASE)
_DEFAULTS = {"int64": str(MISSING_INTEGER), "float32": 'float("nan")', "string": 'b""'}

_DECODE_IMAGE = '''
def decode_image(content, size, method="bilinear"):
    """RGB as uint8. With a size, the largest middle part of that shape is resized to it."""
    image = tf.io.decode_image(content, channels=3, expand_animations=False)
    image = tf.ensure_shape(image, [None, None, 3])
    if size is None:
        return image
    wanted, found = tf.constant(size, tf.float32), tf.cast(tf.shape(image)[:2], tf.float32)
    part = tf.cast(tf.round(wanted * tf.reduce_min(found / wanted)), tf.int32)
    part = tf.clip_by_value(part, 1, tf.shape(image)[:2])
    top, left = tf.unstack((tf.shape(image)[:2] - part) // 2)
    image = tf.cast(image[top : top + part[0], left : left + part[1]], tf.float32)
    image = tf.image.resize(image, size, method, antialias=True)
    return tf.saturate_cast(tf.round(image), tf.uint8)

'''

_LOAD = '''
def load(split={first!r}, size=None):
    """One split, shuffled if it is train. `size` is an image's (height, width)."""
    files = tf.data.Dataset.from_tensor_slices(FILES[split])
    if split == "train":
        files = files.shuffle(len(FILES[split]))
    records = files.interleave(
        lambda file: tf.data.TFRecordDataset(file[0], compression_type=file[1]),
        cycle_length=8,
        num_parallel_calls=tf.data.AUTOTUNE,
    )
    if split == "train":
        records = records.shuffle({buffer})
{parse}\
    return examples{count}
'''
_MAIN = """

dataset = load()

if __name__ == "__main__":
    print(dataset.element_spec)
    for example in dataset.take(1):
        print(example)
"""
_COUNT = ".apply(tf.data.experimental.assert_cardinality(COUNTS[split]))"
_PARSE_EACH = """\
    examples = records.map(lambda record: parse(record, size), num_parallel_calls=tf.data.AUTOTUNE)
"""
_PARSE_BATCHES = """\
    # Small records are parsed much faster in batches.
    examples = records.batch(256).map(parse, num_parallel_calls=tf.data.AUTOTUNE).unbatch()
"""
_NO_PARSE = "    examples = records  # as bytes, since they are not Examples\n"
_SMALL_RECORD = 4096


def program(contents: Contents) -> str:
    return definitions(contents) + _MAIN


def definitions(contents: Contents) -> str:
    """The code up to and with `load`."""
    features = contents.features
    in_batches = (
        bool(features)
        and not contents.feature_lists
        and contents.record_size <= _SMALL_RECORD
        and all(f.encoding != "image" and None not in f.shape for f in features)
    )
    lines = ["import tensorflow as tf", "", *_constants(contents), ""]
    if any(feature.encoding == "image" for feature in features):
        lines.append(_DECODE_IMAGE)
    if contents.is_examples:
        lines += ["", *_parse(contents, in_batches), "", ""]
    parse = _PARSE_BATCHES if in_batches else _PARSE_EACH
    return (
        "\n".join(lines).rstrip()
        + "\n\n"
        + _LOAD.format(
            first=next(iter(contents.files)),
            count=_COUNT if contents.counts else "",
            buffer=max(2, min(_LARGEST_BUFFER, _BUFFER_BYTES // max(contents.record_size, 1))),
            parse=parse if contents.is_examples else _NO_PARSE,
        )
    )


def _constants(contents: Contents) -> Iterator[str]:
    yield "# Each file with its compression."
    yield "FILES = {"
    for split, files in contents.files.items():
        yield from (f"    {split!r}: [", *(f"        {list(file)!r}," for file in files), "    ],")
    yield "}"
    if contents.counts:
        yield f"COUNTS = {contents.counts!r}"
    if not contents.is_examples:
        return
    yield from ("", *(f"# {ascii(note)[1:-1]}" for note in contents.notes + contents.left_out))
    yield from ("FEATURES = {", *(f"    {f.name!r}: {_spec(f)}," for f in contents.features), "}")
    if contents.feature_lists:
        lists = (f"    {f.name!r}: {_list_spec(f)}," for f in contents.feature_lists)
        yield from ("LISTS = {", *lists, "}")


def _stored_type(feature: Feature) -> str:
    """Which of an Example's three types holds the feature."""
    if feature.encoding != "none" or feature.dtype == "string":
        return "string"
    return "float32" if "float" in feature.dtype else "int64"


def _spec(feature: Feature) -> str:
    stored = _stored_type(feature)
    shape = list(feature.shape) if feature.encoding == "none" else []
    if shape[:1] == [None]:
        return f"tf.io.FixedLenSequenceFeature({shape[1:]}, tf.{stored}, allow_missing=True)"
    default = f"tf.fill({shape}, tf.constant({{}}, tf.{stored}))" if shape else "{}"
    optional = f", default_value={default.format(_DEFAULTS[stored])}" if feature.is_optional else ""
    return f"tf.io.FixedLenFeature({shape}, tf.{stored}{optional})"


def _list_spec(feature: Feature) -> str:
    if None in feature.shape:
        return f"tf.io.RaggedFeature(tf.{feature.dtype})"
    shape = list(feature.shape)
    return f"tf.io.FixedLenSequenceFeature({shape}, tf.{feature.dtype}, allow_missing=True)"


def _parse(contents: Contents, in_batches: bool) -> Iterator[str]:
    if in_batches:
        yield from ("def parse(records):", "    example = tf.io.parse_example(records, FEATURES)")
    elif contents.feature_lists:
        yield "def parse(record, size):"
        yield "    example, lists = tf.io.parse_single_sequence_example(record, FEATURES, LISTS)"
        for name in (feature.name for feature in contents.feature_lists):
            is_taken = any(feature.name == name for feature in contents.features)
            yield f"    example[{name + '_list' * is_taken!r}] = lists[{name!r}]"
    else:
        yield "def parse(record, size):"
        yield "    example = tf.io.parse_single_example(record, FEATURES)"
    for feature in contents.features:
        value = f"example[{feature.name!r}]"
        if feature.encoding == "image":
            method = ', "nearest"' if _MASK.search(feature.name) else ""
            yield f"    {value} = decode_image({value}, size{method})"
        elif feature.encoding == "bytes":
            shape = [-1] * in_batches + [-1 if n is None else n for n in feature.shape]
            raw = f"tf.io.decode_raw({value}, tf.{feature.dtype})"
            yield f"    {value} = tf.reshape({raw}, {shape})"
        elif feature.dtype != _stored_type(feature):
            yield f"    {value} = tf.cast({value}, tf.{feature.dtype})"
    yield "    return example"

"""Parses `tf.train.Example` and `SequenceExample` with protobuf, without TensorFlow."""

from functools import cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tfdyno.records.framing import Block

# Fields in wire order; `*` is repeated. Maps are spelt as lists of entries, which is the same on
# the wire and keeps the order fixed. An Example is a SequenceExample without feature lists.
_MESSAGES = {
    "BytesList": ["value bytes*"],
    "FloatList": ["value float*"],
    "Int64List": ["value int64*"],
    "Feature": ["bytes BytesList", "float FloatList", "int64 Int64List"],
    "NamedFeature": ["name string", "feature Feature"],
    "Features": ["entries NamedFeature*"],
    "FeatureList": ["steps Feature*"],
    "NamedFeatureList": ["name string", "sequence FeatureList"],
    "FeatureLists": ["entries NamedFeatureList*"],
    "Example": ["features Features", "feature_lists FeatureLists"],
}


@cache
def _example_class() -> Any:
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=message_name)
        for number, (name, kind) in enumerate(map(str.split, fields), start=1):
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.rstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            if message_name == "Feature":
                field.oneof_index = 0
        if message_name == "Feature":
            message.oneof_decl.add(name="kind")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


def parse(payload: bytes | memoryview) -> Any | None:
    """The Example or SequenceExample in `payload`; None for anything else."""
    try:
        example = _example_class().FromString(payload)
    except DecodeError:
        return None
    size = example.ByteSize()
    example.DiscardUnknownFields()
    # Protobuf accepts many other messages as this one, by setting their fields aside.
    return example if size and example.ByteSize() == size else None


def features_of(example: Any) -> dict[str, Any]:
    """Its features by name. As in any protobuf map, the last entry of a name counts."""
    return {entry.name: entry.feature for entry in example.features.entries}


def feature_lists_of(example: Any) -> dict[str, Any]:
    """A SequenceExample's feature lists by name, each with one feature a step."""
    return {entry.name: entry.sequence.steps for entry in example.feature_lists.entries}


def values_of(feature: Any) -> tuple[str, Any]:
    """A feature's type (`bytes`, `float`, `int64` or `empty`) and its values."""
    kind = feature.WhichOneof("kind")
    return (kind, getattr(feature, kind).value) if kind else ("empty", ())


def decode_images(block: Block, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The raw pixels and the labels in a block of the workflow's records."""
    pixels, labels = [], []
    for payload in block.payloads():
        features = features_of(_example_class().FromString(payload))
        pixels.append(features["image"].bytes.value[0])
        labels.append(features["label"].int64.value[0])
    images = np.frombuffer(bytearray().join(pixels), np.uint8).reshape(len(block), *shape)
    return images, np.array(labels, np.int64)

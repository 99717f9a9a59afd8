"""The type of each feature of a data set, and its form in TFDS's features.json."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from tfdyno.records.remote import Location
from tfdyno.util.files import JsonObject

TFDS_FEATURES = "features.json"
MISSING_INTEGER = -(2**63)  # what TFDS gives for an optional int64 that is left out
_MODULE = "tensorflow_datasets.core.features"
_DTYPES = {"bool", "string", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class Feature:
    name: str
    dtype: str  # as TensorFlow calls it
    shape: tuple[int | None, ...] = ()
    # `bytes` is an array's memory, and `image` a JPEG or PNG file.
    encoding: Literal["none", "bytes", "image"] = "none"
    is_optional: bool = False
    classes: int = 0
    class_names: tuple[str, ...] = ()  # empty if the classes are only numbered
    description: str = ""

    @classmethod
    def image(cls, name: str) -> "Feature":
        return cls(name, "uint8", (None, None, 3), "image")

    @property
    def names_file(self) -> str:
        """Where TFDS looks for the names of the classes."""
        return f"{self.name.replace('/', '.')}.labels.txt"


def as_json(features: Iterable[Feature]) -> JsonObject:
    by_name = {feature.name: _one_as_json(feature) for feature in features}
    return _connector("features_dict.FeaturesDict", featuresDict={"features": by_name})


def _connector(name: str, **content: object) -> JsonObject:
    return {"pythonClassName": f"{_MODULE}.{name}", **content}


def _one_as_json(feature: Feature) -> JsonObject:
    about = {"description": feature.description} if feature.description else {}
    shape = {"dimensions": [-1 if length is None else length for length in feature.shape]}
    if feature.classes:
        label = {"numClasses": feature.classes}
        return _connector("class_label_feature.ClassLabel", classLabel=label, **about)
    if feature.encoding == "image":
        return _connector("image_feature.Image", image={"dtype": feature.dtype, "shape": shape})
    if (feature.dtype, feature.shape) == ("string", ()):
        return _connector("text_feature.Text", text={}, **about)
    tensor: JsonObject = {"dtype": feature.dtype, "encoding": feature.encoding, "shape": shape}
    tensor |= {"optional": True} if feature.is_optional else {}
    return _connector("tensor_feature.Tensor", tensor=tensor, **about)


def stated_in(folder: Location) -> dict[str, Feature | None]:
    """The features in a folder's features.json, with None for each of a kind not known here."""
    try:
        if (folder / TFDS_FEATURES).is_file():
            return dict(_members(json.loads((folder / TFDS_FEATURES).read_bytes()), ""))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    return {}


def _members(stored: JsonObject, prefix: str) -> Iterator[tuple[str, Feature | None]]:
    for name, member in stored["featuresDict"]["features"].items():
        if "featuresDict" in member:
            yield from _members(member, f"{prefix}{name}/")
        else:
            yield prefix + name, _one_from_json(prefix + name, member)


def _one_from_json(name: str, stored: JsonObject) -> Feature | None:
    if "classLabel" in stored:
        return Feature(name, "int64", classes=int(stored["classLabel"].get("numClasses", 0)))
    if "text" in stored:
        return Feature(name, "string")
    if stored.get("image", {}).get("dtype") == "uint8":
        return Feature.image(name)
    tensor = stored.get("tensor", {})
    lengths = map(int, tensor.get("shape", {}).get("dimensions", ()))
    shape = tuple(None if length < 0 else length for length in lengths)
    dtype, encoding = tensor.get("dtype"), tensor.get("encoding", "none")
    if dtype not in _DTYPES or encoding not in ("none", "bytes") or None in shape[1:]:
        return None
    return Feature(name, dtype, shape, encoding, bool(tensor.get("optional")))

"""TFRecord files without TensorFlow. Only `dataset` imports it."""

from tfdyno.records.damage import DamagedFile
from tfdyno.records.encoding import write_examples
from tfdyno.records.indexes import Indexed
from tfdyno.records.pipelines import dataset
from tfdyno.records.reader import read
from tfdyno.records.writer import write

__all__ = ["DamagedFile", "Indexed", "dataset", "read", "write", "write_examples"]

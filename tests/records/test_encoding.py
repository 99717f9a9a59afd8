"""`write_examples` gives the bytes that protobuf itself would."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfdyno import records
from tfdyno.records.encoding import encode_batch

VALUES = {
    "int64": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(width=32, allow_nan=False),
    "bytes": st.binary(max_size=20) | st.sampled_from([bytes(127), bytes(128), bytes(20_000)]),
}


def by_protobuf(tf, kinds, row):
    example = tf.train.Example()
    for name, value in row.items():
        values = getattr(example.features.feature[name], f"{kinds[name]}_list")
        values.SetInParent()
        values.value.extend(value if isinstance(value, list) else [value])
    return example.SerializeToString(deterministic=True)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data())
def test_any_features_are_encoded_as_by_protobuf(tf, data):
    names = st.sampled_from(["a", "image/encoded", "é", "n" * 130])
    kinds = data.draw(st.dictionaries(names, st.sampled_from(list(VALUES)), min_size=1))
    batch = {}
    for name, kind in kinds.items():
        lists = (st.lists(VALUES[kind], min_size=least, max_size=3) for least in (1, 0, 0))
        batch[name] = data.draw(st.tuples(*[VALUES[kind]] * 3) | st.tuples(*lists))
    expected = [by_protobuf(tf, kinds, {n: batch[n][row] for n in batch}) for row in range(3)]
    assert [bytes(p) for block in encode_batch(batch) for p in block.payloads()] == expected


def test_arrays_in_batches(tf, tmp_path):
    batch = {
        "image": np.arange(12, dtype=np.uint8).reshape(2, 2, 3)[:, :, ::-1],
        "box": np.array([[[0.5, 1]], [[2, 3]]]),
        "flag": np.array([True, False]),
        "name": np.array(["é", ""]),
    }
    assert records.write_examples(tmp_path / "a.gz", (batch for _ in range(3))) == 6
    kinds = {"image": "bytes", "box": "float", "flag": "int64", "name": "bytes"}
    second = {"image": bytes([8, 7, 6, 11, 10, 9]), "box": [2, 3], "flag": 0, "name": b""}
    read = tf.data.TFRecordDataset(str(tmp_path / "a.gz"), "GZIP").as_numpy_iterator()
    assert list(read)[1::2] == [by_protobuf(tf, kinds, second)] * 3


@pytest.mark.parametrize(
    "batch",
    [
        {"a": [1, 2], "b": [1]},
        {"a": "text"},
        {"a": 1},
        {"a": [1, None]},
        {"a": [1, "x"]},
        {"a": [2**63]},
        {"a": [2**63 + 1, -1]},
        {"a": [[[1], [2, 3]]]},
        {"a": np.ma.masked_equal([1, 2], 2)},
        {"a": pd.Series([1, None], dtype="Int64")},
        {},
    ],
    ids=range(11),
)
def test_what_an_example_cannot_hold_is_refused(tmp_path, batch):
    with pytest.raises((TypeError, ValueError), match=r"entry for each example|must hold only"):
        records.write_examples(tmp_path / "a", batch)
    assert not any(tmp_path.iterdir())


def test_a_feature_keeps_one_type_through_all_batches(tf, tmp_path):
    path = tmp_path / "a"
    records.write_examples(path, [pd.DataFrame({"x": [[0.5]]}), {"x": [[], np.zeros(0)]}])
    parsed = tf.io.parse_example(list(records.read(path)), {"x": tf.io.RaggedFeature(tf.float32)})
    assert parsed["x"].to_list() == [[0.5], [], []]
    assert records.write_examples(path, pd.DataFrame({"x": [1, 2], "y": ["a", "b"]})) == 2
    with pytest.raises(TypeError, match="x changes its type"):
        records.write_examples(path, [{"x": [0.5]}, {"x": [3]}])

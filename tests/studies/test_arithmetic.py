"""The count of a step's operations, against calculations by hand."""

from importlib import import_module

import pytest


@pytest.fixture
def count(tf):
    def of(model, shape, batch=1, trains=True):
        if isinstance(model, str):
            model = import_module("tfdyno.training.models").build(model, shape, 10)
        return import_module("tfdyno.training.arithmetic").of_a_step(model, shape, batch, trains)

    return of


@pytest.fixture
def keras(tf):
    tf.keras.config.set_dtype_policy("float32")
    return tf.keras


def test_the_mlp_and_the_cnn(count):
    # Two operations a multiplication, in three passes. The first layer's input needs no gradient.
    mlp = 2 * (2 * 784 * 128 + 3 * 128 * 10)
    cnn = 2 * (2 * 26 * 26 * 9 * 32 + 3 * (24 * 24 * 9 * 32 * 64 + 9216 * 128 + 128 * 10))
    assert count("mlp", (28, 28, 1), 128).operations == 128 * mlp == 52_363_264
    assert count("cnn", (28, 28, 1), 128)[::3] == (128 * cnn, True)


def test_resnet50(count):
    stem, later, width_before = 112 * 112 * 7 * 7 * 3 * 64, 2048 * 10, 64
    for side, width, blocks in ((56, 64, 3), (28, 128, 4), (14, 256, 6), (7, 512, 3)):
        first = width_before * width + width_before * 4 * width  # with the shortcut
        each = 9 * width * width + 4 * width * width
        later += side * side * (first + blocks * each + (blocks - 1) * 4 * width * width)
        width_before = 4 * width
    assert stem + later == pytest.approx(3.86e9, rel=0.01)
    assert count("resnet50", (224, 224, 3)).operations == 2 * (2 * stem + 3 * later)


def test_frozen_shared_and_unusual_layers(count, keras):
    layers, images = keras.layers, keras.Input((8, 8, 3))
    x = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, trainable=False)(images)
    x = layers.SeparableConv2D(4, 3, padding="same")(x)
    x = layers.Conv2DTranspose(5, 2, 2)(x)
    twice = layers.Dense(5)
    passes = 64 * 9 * 6 + 2 * 64 * (9 * 6 + 6 * 4) + 3 * 64 * 4 * 4 * 5 + 2 * 3 * 256 * 25
    assert count(keras.Model(images, twice(twice(x))), (8, 8, 3)).operations == 2 * passes


def test_the_transformer(count):
    tokens, width = 16, 128
    projections, scores, hidden = 4 * width * width, 2 * tokens * width, 2 * width * 2 * width
    later = tokens * (projections + scores + hidden) + width * 10
    assert count("transformer", (28, 28, 1)).operations == 2 * (2 * 784 * width + 3 * later)


@pytest.mark.parametrize(
    "make, multiplications",
    [
        # 5 queries of 8 values, and 7 keys of 6: the projections, then scores and their use.
        (
            lambda layers, q, v: layers.MultiHeadAttention(2, 4, 3)(q, value=v),
            5 * 8 * 8 + 7 * 6 * 8 + 7 * 6 * 6 + 5 * 6 * 8 + 2 * 5 * 7 * (4 + 3),
        ),
        (
            lambda layers, q, v: layers.GroupQueryAttention(3, 4, 2)(q, q[:, :4]),
            5 * 8 * 12 + 2 * 4 * 8 * 6 + 5 * 12 * 8 + 4 * 5 * 4 * 2 * 3,
        ),
        (lambda layers, q, v: layers.Attention()([q, q]), 5 * 5 * (8 + 8)),
        (lambda layers, q, v: layers.LSTM(3)(q), 5 * 4 * (8 * 3 + 3 * 3)),
        (lambda layers, q, v: layers.Bidirectional(layers.GRU(3))(q), 2 * 5 * 3 * (8 * 3 + 3 * 3)),
        (
            lambda layers, q, v: layers.RNN([layers.SimpleRNNCell(3), layers.GRUCell(2)])(q),
            5 * (8 * 3 + 3 * 3 + 3 * (3 * 2 + 2 * 2)),
        ),
    ],
)
def test_attention_and_recurrent_layers(count, keras, make, multiplications):
    given = keras.Input((7, 8))
    x = keras.layers.LayerNormalization()(given)  # so that every input needs its gradient
    model = keras.Model(given, make(keras.layers, x[:, :5], x[:, :, :6]))
    assert count(model, (7, 8)).operations == 2 * 3 * multiplications
    assert count(model, (7, 8), trains=False).operations == 2 * multiplications


def test_a_model_with_other_products_gets_no_count_rather_than_a_low_one(count, keras):
    layers = [keras.Input((4, 3, 1)), keras.layers.ConvLSTM1D(2, 1), keras.layers.Dense(2)]
    assert count(keras.Sequential(layers), (4, 3, 1)) is None

"""The networks, and how each mode compiles them."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from tfdyno.training import own_code, weights
from tfdyno.util.errors import TfdynoError

LEARNING_RATE = 0.001
# Keras starts so high that it skips the first steps, which the early loss would show.
_FIRST_LOSS_SCALE = 1024.0
_FIRST_BLOCK_SCALE = 0.05
_PATCHES_A_SIDE, _WIDTH, _HEADS = 4, 128, 4


def _cnn(x: Any) -> Any:
    x = layers.Conv2D(32, 3, activation="relu")(x)
    x = layers.Conv2D(64, 3, activation="relu")(x)
    return _mlp(layers.MaxPool2D(2)(x))


def _mlp(x: Any) -> Any:
    return layers.Dense(128, activation="relu")(layers.Flatten()(x))


class _Positions(layers.Layer):
    """Adds a learnt vector to each token, for its place."""

    def build(self, shape: Sequence[int]) -> None:
        self.vectors = self.add_weight(shape=(1, *shape[1:]), initializer="random_normal")

    def call(self, tokens: Any) -> Any:
        return tokens + self.vectors


def _transformer(x: Any) -> Any:
    """A vision transformer of one block, on 4×4 patches. Like recent ones, it has no biases."""
    dense, normalise = (
        partial(layers.Dense, use_bias=False),
        partial(layers.LayerNormalization, center=False),
    )
    patch = [-(-side // _PATCHES_A_SIDE) for side in x.shape[1:3]]
    x = layers.Conv2D(_WIDTH, patch, patch, padding="same", use_bias=False)(x)
    x = _Positions()(layers.Reshape((-1, _WIDTH))(x))
    normal = normalise()(x)
    x = x + layers.MultiHeadAttention(_HEADS, _WIDTH // _HEADS, use_bias=False)(normal, normal)
    wide = dense(2 * _WIDTH, activation="relu")(normalise()(x))
    return layers.GlobalAveragePooling1D()(x + dense(_WIDTH)(wide))


def _resnet(x: Any) -> Any:
    """A small ResNet, wide rather than deep, since small images give a GPU little work a layer."""

    def convolve(x: Any, width: int, side: int = 3, stride: int = 1) -> Any:
        x = layers.Conv2D(width, side, stride, padding="same", use_bias=False)(x)
        # The default momentum needs hundreds of steps before the test accuracy means anything.
        return layers.BatchNormalization(momentum=0.9)(x)

    x = layers.ReLU()(convolve(x, 128))
    for width, stride in ((128, 1), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)):
        shortcut = x if stride == 1 else convolve(x, width, 1, stride)
        x = convolve(layers.ReLU()(convolve(x, width, 3, stride)), width)
        x = layers.ReLU()(x + shortcut)
    return layers.GlobalAveragePooling2D()(x)


def _resnet50(shape: tuple[int, ...], classes: int) -> Any:
    model = keras.applications.ResNet50(
        weights=None, input_shape=shape, classes=classes, classifier_activation=None
    )
    # At full strength the blocks magnify rounding so much that no two modes agree on the loss.
    for layer in (layer for layer in model.layers if layer.name.endswith("_3_bn")):
        layer.gamma.assign(np.full(layer.gamma.shape, _FIRST_BLOCK_SCALE, np.float32))
    return model


_OTHER_MODELS = "For a model of other data, give your script to `tfdyno explain`"
_HIDDEN_LAYERS = {"cnn": _cnn, "mlp": _mlp, "transformer": _transformer, "resnet": _resnet}


def build(
    name: str, shape: Sequence[int], classes: int, precision: str = "float32", seed: int = 0
) -> Any:
    """Builds one of tfdyno's models by its name, or the user's model from `file.py:function`."""
    keras.config.set_dtype_policy(precision)
    keras.utils.set_random_seed(seed)
    with weights.drawn_by_numpy(seed):
        if name == "resnet50":
            return _resnet50(tuple(shape), classes)
        if name not in _HIDDEN_LAYERS:
            return _build_own(name, tuple(shape), classes)
        images = keras.Input(tuple(shape))
        return keras.Model(images, layers.Dense(classes)(_HIDDEN_LAYERS[name](images)), name=name)


def _build_own(source: str, shape: tuple[int, ...], classes: int) -> Any:
    function = own_code.load(source)
    required = [p for p in inspect.signature(function).parameters.values() if p.default is p.empty]
    model = function(*(shape, classes)[: len(required)])
    if not isinstance(model, keras.Model):
        raise TfdynoError(f"{Path(source).name} returns {type(model).__name__}, not a Keras model")
    name, batch = Path(source).name, np.ones((2, *shape), np.float32)
    try:
        scores = model(batch)
    except ValueError as error:
        raise TfdynoError(
            f"{name} must take a batch of images of the shape {shape}, but it raised "
            f"{own_code.described(error).rstrip('.')}. {_OTHER_MODELS}"
        ) from error
    if getattr(scores, "shape", None) != (2, classes):
        found = f"it gives a {type(scores).__name__}"
        if hasattr(scores, "shape"):
            found = f"for 2 images its output has the shape {scores.shape}"
        raise TfdynoError(
            f"{name} must give one tensor with {classes} scores an image, one for each class, "
            f"but {found}. {_OTHER_MODELS}"
        )
    model.gives_probabilities, model.class_count = _sums_to_one(model, shape), classes
    return model


def _sums_to_one(model: Any, shape: tuple[int, ...]) -> bool:
    images = np.random.default_rng(0).random((4, *shape), np.float32)
    scores = keras.ops.convert_to_numpy(model(images)).astype(float)
    return bool((scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=0.02))


def prepare(model: Any, mode: str, steps_per_execution: int = 1) -> None:
    """Compiles the model for `eager`, `graph` or `xla` mode."""
    optimizer = keras.optimizers.Adam(LEARNING_RATE)
    if model.compute_dtype == "float16":
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer, _FIRST_LOSS_SCALE)
    is_torch = keras.backend.backend() == "torch"
    from_logits = not getattr(model, "gives_probabilities", False)
    model.compile(
        optimizer=optimizer,
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits),
        metrics=["accuracy"],
        run_eagerly=mode == "eager",
        jit_compile=mode == ("graph" if is_torch else "xla"),  # the default depends on the GPU
        steps_per_execution=steps_per_execution,
    )
    if has_own_step(model):  # which may never touch the metrics, and `fit` reads them all the same
        zeros = keras.ops.zeros
        model._compile_metrics.build(zeros(2, "int64"), zeros((2, model.class_count)))


@contextmanager
def watching_layers(
    model: Any,
    note: Callable[[Any, list[Any], Any], object],
    chosen: Callable[[Any], object] = lambda layer: layer._trainable_variables,
) -> Iterator[bool]:
    """Calls `note(layer, arguments, output)` after each call of a chosen layer.

    By default those are the layers with weights of their own. Yields whether the model has any.
    """

    def watched(layer: Any, call: Any, /, *args: Any, **named: Any) -> Any:
        output = call(*args, **named)
        note(layer, [*inspect.signature(call).bind(*args, **named).arguments.values()], output)
        return output

    usual = [(layer, layer.call) for layer in model._flatten_layers() if chosen(layer)]
    for layer, call in usual:
        layer.call = partial(watched, layer, call)
    try:
        yield bool(usual)
    finally:
        for layer, call in usual:
            layer.call = call


def is_users(model: Any) -> bool:
    """Whether the user's own function built this model."""
    return hasattr(model, "class_count")


def has_own_step(model: Any) -> bool:
    return type(model).train_step is not keras.Model.train_step

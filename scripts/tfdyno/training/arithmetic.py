"""Counts the floating-point operations of a training step, and the fewest bytes that it moves.

Only the products of dense, convolution, attention and recurrent layers count, as is usual, at two
operations for a multiplication with its addition.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import layers

from tfdyno.training import models

_TRANSPOSED = (layers.Conv1DTranspose, layers.Conv2DTranspose, layers.Conv3DTranspose)
_CONVOLUTIONS = (
    *(layers.Conv1D, layers.Conv2D, layers.Conv3D, *_TRANSPOSED),
    *(layers.DepthwiseConv1D, layers.DepthwiseConv2D),
    *(layers.SeparableConv1D, layers.SeparableConv2D),
)
_WITH_A_KERNEL = (layers.Dense, layers.EinsumDense, *_CONVOLUTIONS)
_ATTENTION = (layers.Attention, layers.MultiHeadAttention, layers.GroupQueryAttention)
_CELLS = (layers.SimpleRNNCell, layers.GRUCell, layers.LSTMCell)
_WITHOUT_PRODUCTS = (layers.Embedding, layers.LayerNormalization, layers.PReLU)
# A weight is read on the way forward and back. Adam then reads and writes it and two moments.
_VISITS_OF_A_WEIGHT = 8
_VISITS_OF_AN_OUTPUT = 4  # it and its gradient are each written and read


class Work(NamedTuple):
    """The arithmetic and the least memory traffic of one training step."""

    operations: float
    least_bytes: float
    dtype: str  # in which most of the operations are done
    is_convolutional: bool  # whether most of them are in convolutions


class _Product(NamedTuple):
    """One of a layer's products. A gradient for either factor costs as much as the product."""

    multiplications: int  # for one example
    is_trained: bool  # whether its second factor needs a gradient
    is_of_input: bool = True  # if not, its first factor is the layer's own state


def of_a_step(
    model: Any, shape: Sequence[int], batch_size: int, trains: bool = True
) -> Work | None:
    """A step's work, or else a prediction's. None if it has products that are not counted."""
    if not all(map(_is_countable, model._flatten_layers())):
        return None
    by_kind = Counter[tuple[str, bool]]()
    least_bytes = 4 * sum(_VISITS_OF_A_WEIGHT * _size(w) for w in model.trainable_weights)
    follows_weights = False
    for layer, taken, given in _calls(model, shape):
        is_trained = bool(layer.trainable_weights)
        products = list(_products(layer, taken, given, follows_weights))
        for multiplications, of_second, is_of_input in products:
            gradients = of_second + (follows_weights or (is_trained and not is_of_input))
            kind = layer.compute_dtype, isinstance(layer, _CONVOLUTIONS)
            by_kind[kind] += 2 * (1 + gradients * trains) * batch_size * multiplications
        if products:
            width = 4 if layer.compute_dtype == "float32" else 2
            output = keras.tree.flatten(given)[0]
            least_bytes += _VISITS_OF_AN_OUTPUT * batch_size * _size(output) * width
        follows_weights |= is_trained
    if not by_kind:
        return None
    return Work(by_kind.total(), least_bytes, *max(by_kind, key=by_kind.__getitem__))


def _is_countable(layer: Any) -> bool:
    if isinstance(layer, _WITH_A_KERNEL):
        return not getattr(layer, "lora_enabled", False)
    shapes = [weight.shape for weight in layer._trainable_variables]
    # One with the shape of a batch of one is added to each example, as a position's vector is.
    is_own = not type(layer).__module__.startswith("keras.")
    has_matrix = any(len(shape) > 1 and not (is_own and shape[0] == 1) for shape in shapes)
    return isinstance(layer, (*_WITHOUT_PRODUCTS, *_CELLS)) or not has_matrix


def _calls(model: Any, shape: Sequence[int]) -> list[tuple[Any, list[Any], Any]]:
    """Runs one image, and returns each layer that may count, with its arguments and output."""

    def may_count(layer: Any) -> bool:
        return bool(layer._trainable_variables) or isinstance(layer, (*_ATTENTION, layers.RNN))

    calls = []
    with models.watching_layers(model, lambda *call: calls.append(call), may_count):
        model(keras.ops.convert_to_tensor(np.zeros((1, *shape), np.float32)))
    # An RNN may or may not call its cells, so it counts for them.
    within = {id(cell) for layer, *_ in calls for cell in _cells(layer)}
    return [call for call in calls if id(call[0]) not in within]


def _cells(layer: Any) -> list[Any]:
    inner = layer._flatten_layers() if isinstance(layer, layers.RNN) else ()
    return [cell for cell in inner if isinstance(cell, _CELLS)]


def _products(
    layer: Any, taken: list[Any], given: Any, follows_weights: bool
) -> Iterator[_Product]:
    is_trained = bool(layer.trainable_weights)
    if isinstance(layer, _WITH_A_KERNEL):
        yield _Product(_of_a_kernel(layer, taken[0], given), is_trained)
    elif isinstance(layer, _ATTENTION):  # its projections are layers of their own
        yield _Product(_of_attention(layer, taken), follows_weights)
    for cell in [layer] if isinstance(layer, _CELLS) else _cells(layer):
        steps = _rows(keras.tree.flatten(taken)[0])
        is_first = cell is layer or cell is _cells(layer)[0]
        yield _Product(steps * _size(cell.kernel), is_trained, is_first)
        yield _Product(steps * _size(cell.recurrent_kernel), is_trained, False)


def _of_a_kernel(layer: Any, taken: Any, given: Any) -> int:
    """Each kernel value is used once at each position."""
    if isinstance(layer, layers.EinsumDense):
        _, of_kernel, of_output = re.split(",|->", layer.equation.replace("...", ""))
        sizes = zip(of_kernel, layer.kernel.shape, strict=True)
        return _size(given) * math.prod(size for axis, size in sizes if axis not in of_output)
    tensor = taken if isinstance(layer, _TRANSPOSED) else given
    channels_first = getattr(layer, "data_format", "") == "channels_first"
    positions = _size(tensor) // tensor.shape[1 if channels_first else -1]
    return positions * sum(_size(weight) for weight in layer.weights if len(weight.shape) > 1)


def _of_attention(layer: Any, taken: list[Any]) -> int:
    """Each query meets each key, and then each value."""
    if isinstance(layer, layers.Attention):
        query, value = taken[0][:2]
        multiplies = layer.score_mode == "dot" and not isinstance(layer, layers.AdditiveAttention)
        return _rows(query) * value.shape[1] * (query.shape[-1] * multiplies + value.shape[-1])
    query, value = taken[:2]
    if isinstance(layer, layers.GroupQueryAttention):
        return _rows(query) * value.shape[1] * layer.num_query_heads * 2 * layer.head_dim
    keys = math.prod(value.shape[axis] for axis in layer.attention_axes)
    return _rows(query) * keys * layer.num_heads * (layer.key_dim + layer.value_dim)


def _rows(tensor: Any) -> int:
    return _size(tensor) // tensor.shape[-1]


def _size(tensor: Any) -> int:
    return int(math.prod(tensor.shape))

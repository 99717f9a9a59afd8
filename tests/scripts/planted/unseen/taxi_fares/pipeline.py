import tensorflow as tf


def as_dataset(features, targets, batch_size):
    def rows():
        yield from zip(features, targets, strict=True)

    signature = (
        tf.TensorSpec(features.shape[1:], tf.float32),
        tf.TensorSpec(targets.shape[1:], tf.float32),
    )
    return (
        tf.data.Dataset.from_generator(rows, output_signature=signature)  # planted: input, patch
        .shuffle(512)
        .batch(batch_size)
        .prefetch(1)
    )

import tensorflow as tf


def pairwise_loss(y_true, y_pred):  # planted: step
    order = tf.sign(y_true - tf.transpose(y_true))
    margin = y_pred - tf.transpose(y_pred)
    return tf.reduce_mean(tf.abs(order) * tf.nn.softplus(-order * margin), axis=-1)

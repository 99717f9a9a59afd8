import tensorflow as tf
from tensorflow import keras


class Trainer:
    def __init__(self, width):
        inputs = keras.Input((width,))
        code = keras.layers.Dense(8)(keras.layers.Dense(32, activation="relu")(inputs))
        outputs = keras.layers.Dense(width)(keras.layers.Dense(32, activation="relu")(code))
        self.model = keras.Model(inputs, outputs)
        self.optimizer = keras.optimizers.Adam()

    def step(self, noisy, clean):
        with tf.GradientTape() as tape:  # planted: step, patch
            loss = tf.reduce_mean(tf.square(self.model(noisy, training=True) - clean))
        variables = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    def run(self, noisy, clean, epochs):
        batches = tf.data.Dataset.from_tensor_slices((noisy, clean)).batch(64)
        for epoch in range(epochs):
            total = 0.0
            for x, y in batches:
                total += self.step(x, y).numpy()
            print(epoch, total / len(batches))

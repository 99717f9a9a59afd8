from tensorflow import keras
from tensorflow.keras import layers


def build(users, films):
    user, film = keras.Input((), dtype="int32"), keras.Input((), dtype="int32")
    x = layers.Concatenate()([layers.Embedding(users, 48)(user), layers.Embedding(films, 48)(film)])
    for _ in range(3):
        x = layers.Dense(128, activation="relu")(x)
    return keras.Model([user, film], layers.Dense(1)(x))

from tensorflow import keras
from tensorflow.keras import layers


def texture_net(classes):
    image = keras.Input((24, 24, 3))
    x = layers.Conv2D(16, 3, padding="same", activation="relu")(image)
    x = layers.Conv2D(64, 9, padding="same", activation="relu")(x)  # planted: step
    x = layers.MaxPooling2D(4)(x)
    x = layers.Conv2D(16, 3, activation="relu")(x)
    x = layers.GlobalAveragePooling2D()(x)
    return keras.Model(image, layers.Dense(classes, activation="softmax")(x))

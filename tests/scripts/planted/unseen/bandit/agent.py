import numpy as np
from keras import Input, Sequential
from keras.layers import Dense


class Agent:
    def __init__(self, features, arms):
        self.net = Sequential([Input((features,)), Dense(32, activation="relu"), Dense(arms)])
        self.net.compile(loss="mse", optimizer="adam")

    def learn(self, contexts, rewards):
        self.net.fit(contexts, rewards, batch_size=64, epochs=4, verbose=0)

    def act(self, context):
        values = self.net.predict(np.expand_dims(context, 0), verbose=0)  # planted: predict, patch
        return int(np.argmax(values[0]))

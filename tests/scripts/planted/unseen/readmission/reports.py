import keras


class Concordance(keras.callbacks.Callback):
    def __init__(self, x, y):
        super().__init__()
        self.x, self.y = x, y

    def on_train_begin(self, logs=None):
        self.values = []

    def on_epoch_end(self, epoch, logs=None):  # planted: callback
        risk = keras.ops.convert_to_numpy(self.model(self.x))[:, 0]
        cases, controls = risk[self.y == 1].tolist(), risk[self.y == 0].tolist()
        agreeing = sum(case > control for case in cases for control in controls)
        self.values.append(agreeing / (len(cases) * len(controls)))
        print(f"concordance {self.values[-1]:.4f}")

import keras


def configure(seed):
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy("mixed_float16")  # planted: step, patch

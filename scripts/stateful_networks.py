"""Convert streaming networks, which keep state in resource variables. They go to FOLDER/hidden.

pip install tensorflow==2.21.0
python scripts/stateful_networks.py FOLDER
"""

import sys
from pathlib import Path

import tensorflow as tf

WIDTH = 8


class Streaming(tf.Module):
    def __init__(self, *shapes: tuple[int, ...]) -> None:
        super().__init__()
        self.states = [tf.Variable(tf.zeros(shape)) for shape in shapes]
        self.weights = [tf.random.normal((WIDTH, WIDTH), stddev=0.4) for _ in range(4)]


class Smoother(Streaming):
    """A running mean and a running total."""

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        mean, total = self.states
        level = tf.nn.relu(x @ self.weights[0])
        new_mean = 0.9 * mean + 0.1 * level
        new_total = total + tf.tanh((level - new_mean) @ self.weights[1])
        mean.assign(new_mean)
        total.assign(new_total)
        return new_total @ self.weights[2]


class Recurrent(Streaming):
    """A gated cell."""

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        (state,) = self.states
        gate = tf.sigmoid(x @ self.weights[0] + state @ self.weights[1])
        mixed = gate * state + (1 - gate) * tf.tanh(x @ self.weights[2])
        state.assign(mixed)
        return mixed @ self.weights[3]


class Delayed(Streaming):
    """Two causal layers, each of which keeps its last frames."""

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        for past, weights in zip(self.states, self.weights):
            frames = tf.concat([past, x], 0)
            past.assign(frames[1:])
            x = tf.tanh(tf.reduce_sum(frames @ weights, 0, keepdims=True))
        return x


NETWORKS = {
    "smoother": lambda: Smoother((1, WIDTH), (1, WIDTH)),
    "recurrent": lambda: Recurrent((1, WIDTH)),
    "delayed": lambda: Delayed((1, WIDTH), (3, WIDTH)),
}

if __name__ == "__main__":
    for name, build in NETWORKS.items():
        tf.random.set_seed(0)
        module = build()
        step = tf.function(module.__call__).get_concrete_function(tf.TensorSpec((1, WIDTH)))
        folder = Path(sys.argv[1], "hidden", name)
        folder.mkdir(parents=True, exist_ok=True)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([step], module)
        (folder / "model.tflite").write_bytes(converter.convert())

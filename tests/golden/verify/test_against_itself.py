"""No model fails against itself, whatever its inputs."""

import numpy as np
import pytest

import luci_interp as luci
from tests.support.pairs import graph
from tests.support.small_networks import LAYERS, SHAPE, Network

FORMS = [
    *("float", "float16", "float8", "QDQ", "QOperator", "codes", "integer"),
    *("circle", "tflite", "circle int8", "tflite int8"),
]
INTEGER_STEPS = (
    "Mul(a, a)",
    "Add(a, x)",
    "Neg(a)",
    "Abs(a)",
    "Div(a, k)",
    "Mod(a, k)",
    "Max(a, x)",
)


def draw_model(form, rng):
    if form == "integer":
        steps = rng.choice(INTEGER_STEPS, 4)
        body = [
            f"a{at + 1} = " + s.replace("(a", f"(a{at}").replace(" a)", f" a{at})")
            for at, s in enumerate(steps)
        ]
        body = " ".join(["a0 = Identity(x)", *body, "y = Identity(a4)"])
        return graph(f"(int32{[*SHAPE]} x) => (int32{[*SHAPE]} y)", body, k=np.int32(-7))
    network = Network(rng.choice(LAYERS, rng.integers(1, 6)).tolist(), rng.integers(99))
    # Some ranges suit nothing.
    grids = [
        (
            scale * np.float32(rng.choice([1, 1, 1, 0.05, 300])),
            rng.choice([zero, zero, np.uint8(0)]),
        )
        for scale, zero in network.calibrate(0)
    ]
    if form.startswith(("circle", "tflite")):
        return network.flatbuffer(form[:6], grids if "int8" in form else None)
    return network.onnx(form, None if "float" in form else grids, rng.random() < 0.5)


def hostile_inputs(rng, is_integer):
    def normal():
        return rng.standard_normal(SHAPE)

    def sprinkled(*values):
        return np.where(rng.random(SHAPE) < 0.03, rng.choice(values, SHAPE), normal())

    makers = {
        "ordinary": lambda: 3 * normal(),
        "bright": lambda: rng.uniform(0, 255, SHAPE),
        "negative": lambda: -np.abs(normal()) * 30,
        "large": lambda: normal() * 3e4,
        "huge": lambda: normal() * 1e19,
        "greatest": lambda: np.sign(normal()) * 3e38,
        "tiny": lambda: normal() * 1e-20,
        "subnormal": lambda: normal() * 1e-42,
        "zero": lambda: np.zeros(SHAPE),
        "constant": lambda: np.full(SHAPE, rng.normal()),
        "some NaN": lambda: sprinkled(np.nan),
        "some infinite": lambda: sprinkled(np.inf, -np.inf),
        "all NaN": lambda: np.full(SHAPE, np.nan),
        "all infinite": lambda: np.full(SHAPE, np.inf),
    }
    for name, make in makers.items():
        arrays = [make() for _ in range(rng.integers(1, 3))]
        if is_integer:
            arrays = [np.clip(np.nan_to_num(each), -(2**31), 2**31 - 1) for each in arrays]
        yield name, [[each.astype(np.int32 if is_integer else np.float32)] for each in arrays]


def reports(form, seed):
    rng = np.random.default_rng([seed, FORMS.index(form)])
    model = draw_model(form, rng)
    for name, samples in hostile_inputs(rng, form == "integer"):
        yield name, luci.verify(model, model, samples)


# Runtimes differ in what these make of NaN, infinity and huge values.
TOUCHY = [
    *(
        f"{name}(a)"
        for name in ("Relu", "Sign", "Sqrt", "Log", "Erf", "Softplus", "Hardmax", "Sin")
    ),
    *("Max(a, x)", "Pow(a, x)", "Div(a, x)", "ReduceMax(a)", "LogSoftmax(a)", "Clip(a, s)"),
    *("ArgMax(a)", "Cast<to=6>(a)", "NonZero(a)", "Unique(a)"),
]


@pytest.mark.parametrize("is_lossy", [False, True])
@pytest.mark.parametrize("last", TOUCHY)
def test_nor_does_one_on_which_the_runtimes_may_differ(last, is_lossy):
    first = "q = QuantizeLinear(x, s)  d = DequantizeLinear(q, s)" if is_lossy else "d = Neg(x)"
    body = f"{first}  a = Mul(x, d)  y = {last}"
    model = graph(f"(float{[*SHAPE]} x) => (y)", body, s=np.float32(0.1))
    for name, samples in hostile_inputs(np.random.default_rng(0), is_integer=False):
        if name in ("huge", "some NaN", "some infinite"):
            assert luci.verify(model, model, samples).verdict != "fail", name


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", FORMS)
def test_no_model_fails_against_itself(form, seed):
    found = dict(reports(form, seed))
    assert {name: str(each) for name, each in found.items() if each.verdict == "fail"} == {}

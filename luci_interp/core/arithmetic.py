"""Where luci-interpreter and TFLite's reference kernels compute differently."""

from __future__ import annotations

from dataclasses import dataclass

from luci_interp.core.errors import InputError


@dataclass(frozen=True)
class Arithmetic:
    """A profile. Each field is one difference, true for luci and false for TFLite.

    Where luci has no kernel for a type, TFLite's recipe applies under both.
    """

    name: str
    # Fused activations clamp int8 at -127 and int16 at -32767.
    symmetric_clamp: bool
    # Which steps of a convolution's s_x * s_w / s_y are rounded to float32.
    luci_convolution_scales: bool
    # FullyConnected rescales in fixed point, not by one float64 product.
    fixed_point_fully_connected: bool
    # FullyConnected expands 4-bit weights and leaves its float input unquantized.
    expands_4bit_weights: bool
    # int16 Add shifts its operands left by 12 bits, not 15.
    short_int16_add_shift: bool
    # uint8 and int16 Mean use luci's recipes.
    luci_mean: bool
    # 8-bit Softmax and LogSoftmax go through float tables, not fixed point.
    table_softmax: bool
    # The Relu family and requantization divide their scales in float32, not float64.
    float32_scale_ratios: bool
    # Quantize divides in float64, not float32.
    float64_quantize: bool
    # uint8 nearest-neighbour resizing finds its source in 16.16 fixed point.
    fixed_point_nearest: bool
    # Local response normalization includes channel c + radius.
    closed_response_window: bool
    # Recurrent state restarts from zero at every run.
    stateless: bool


def _profile(name: str, like_luci: bool) -> Arithmetic:
    differences = [field for field in Arithmetic.__annotations__ if field != "name"]
    return Arithmetic(name, **dict.fromkeys(differences, like_luci))


LUCI = _profile("luci", True)
TFLITE = _profile("tflite", False)
PROFILES = {profile.name: profile for profile in (LUCI, TFLITE)}


def profile_named(name: str) -> Arithmetic:
    if name not in PROFILES:
        raise InputError(f"arithmetic must be {' or '.join(PROFILES)}, not {name!r}")
    return PROFILES[name]

import sys
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest

import luci_interp as luci
from luci_interp import AffineQuantization, CheckError, DataType, InputError, Tensor
from luci_interp.core.feeds import as_array
from luci_interp.core.scalar_type import ScalarType, data_type_of
from tests.support.circle_models import Operand, circle_operator, result

# In the order of their codes, each with the type that it maps to.
TABLE = """UInt8:uint8 Int8:int8 Int16:int16 Int32:int32 Int64:int64 Half:float16 Float:float32
Double:float64 ComplexHalf:complex32 ComplexFloat:complex64 ComplexDouble:complex128 Bool:bool
QInt8:int8 QUInt8:uint8 QInt32:int32 BFloat16:bfloat16 QUInt4x2:uint4 QUInt2x4:uint2 Bits1x8:uint8
Bits2x4:uint8 Bits4x2:uint8 Bits8:uint8 Bits16:uint16 Float8e5m2:float8e5m2
Float8e4m3fn:float8e4m3fn Float8e5m2fnuz:float8e5m2fnuz Float8e4m3fnuz:float8e4m3fnuz UInt16:uint16
UInt32:uint32 UInt64:uint64"""
ROWS = [(code, *entry.split(":")) for code, entry in enumerate(TABLE.split())]


def test_there_are_thirty():
    assert len(ScalarType) == len(ROWS) == 30


@pytest.mark.parametrize(("code", "name", "data_type"), ROWS)
def test_each_is_found_by_name_and_by_code(code, name, data_type):
    member = ScalarType[name]
    assert member is ScalarType(code) is ScalarType.from_code(code) is ScalarType.from_name(name)
    assert (member.code, str(member.data_type)) == (code, data_type)


@pytest.mark.parametrize("kind", [*ScalarType, *(t for t in DataType if t.bits)], ids=repr)
def test_raw_bytes_survive_a_round_trip(rng, kind):
    element_type = data_type_of(kind)
    raw = bytes([0, 1] * 4) if element_type is DataType.BOOL else rng.bytes(element_type.bits)
    tensor = Tensor.from_bytes(raw, kind, (2, 4))
    assert (tensor.element_type, tensor.shape, tensor.to_bytes()) == (element_type, (2, 4), raw)
    assert Tensor.from_bytes(raw, kind).shape == (8,)


@pytest.mark.parametrize(
    ("raw", "kind", "values"),
    [
        (b"\x00\x3c\x00\xc0", ScalarType.Half, [1, -2]),
        (b"\x21\x0f", ScalarType.QUInt4x2, [1, 2, 15]),
        (b"\xe4", ScalarType.QUInt2x4, [0, 1, 2, 3]),
        (b"\x8f", DataType.INT4, [-1, -8]),
    ],
)
def test_bytes_are_little_endian_and_packed_low_bits_first(raw, kind, values):
    assert Tensor.from_bytes(raw, kind, [len(values)]).data.tolist() == values


def test_a_wrong_byte_count_is_refused():
    with pytest.raises(CheckError, match="takes 8 bytes, not 7"):
        Tensor.from_bytes(bytes(7), ScalarType.Float, [2])


@pytest.mark.parametrize(
    ("name", "member"),
    [("torch.float16", "Half"), ("int8", "Int8"), ("torch.float8_e4m3fn", "Float8e4m3fn")],
)
def test_torch_spellings(name, member):
    assert ScalarType.from_name(name) is ScalarType[member]


def test_unknown_names_and_codes_are_refused():
    with pytest.raises(InputError, match="named 'Quarter'"):
        ScalarType.from_name("Quarter")
    with pytest.raises(InputError, match="from 0 to 29"):
        ScalarType.from_code(30)


class TorchTensor:
    """The part of torch's interface that we use. Like torch's, it refuses to become an array."""

    def __init__(self, array, dtype="torch.uint8", shape=None, scale=None):
        self.array, self.dtype, self.shape = array, dtype, shape or array.shape
        self.is_quantized, self.scale = scale is not None, scale

    def __array__(self, *args, **kwargs):
        raise TypeError("Got unsupported ScalarType")

    def itself(self):
        return self

    detach = cpu = to_dense = int_repr = resolve_conj = resolve_neg = itself

    def reshape(self, size):
        return TorchTensor(self.array.reshape(size))

    def new_empty(self, shape):
        return SimpleNamespace(copy_=lambda source: TorchTensor(source.array.copy()))

    def view(self, dtype):
        return SimpleNamespace(numpy=lambda: self.array.view(dtype))

    def qscheme(self):
        return "torch.per_tensor_affine"

    def q_scale(self):
        return self.scale

    def q_zero_point(self):
        return 0


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=TorchTensor, uint8=np.uint8))


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float8_e4m3fn", "float8_e8m0fnu"])
@pytest.mark.usefixtures("torch")
def test_torch_tensors_keep_their_type(name):
    values = np.array([[1, 2, 4], [0.5, 8, 16]], getattr(ml_dtypes, name, name))
    array = as_array(TorchTensor(values, f"torch.{name}"))
    assert (array.dtype, array.tolist()) == (values.dtype, values.tolist())


@pytest.mark.usefixtures("torch")
def test_packed_torch_codes_are_unpacked():
    tensor = TorchTensor(np.uint8([0x21, 0x0F]), "torch.quint4x2", (3,), scale=1.0)
    assert as_array(tensor).tolist() == [1, 2, 15]


@pytest.mark.usefixtures("torch")
def test_a_quantized_torch_tensor_must_have_the_inputs_scale():
    codes = np.int8([2, -4])
    x = Operand(codes, AffineQuantization(0.5, 0))
    content, _ = circle_operator("DEQUANTIZE", [x], [result(np.float32, (2,))])
    interpreter = luci.Interpreter(luci.load(content))
    assert interpreter.run([TorchTensor(codes, "torch.qint8", scale=0.5)])[0].tolist() == [1, -2]
    with pytest.raises(InputError, match=r"scale 0\.5, zero point 0, not scale 0\.25"):
        interpreter.run([TorchTensor(codes, "torch.qint8", scale=0.25)])

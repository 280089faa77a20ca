import wave
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

from luci_interp import InputError, LuciError
from luci_interp.golden.data import open_samples
from tests.golden.data.models import quantized, taking

SOUND = np.array([0, 0.5, -1, -0.25])
STEREO = np.stack([SOUND, np.zeros(4)], axis=1)


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(sound=SOUND, width=2, name="s.wav"):
    codes = (sound * 2 ** (8 * width - 1) + (128 if width == 1 else 0)).astype("<i8")
    with wave.open(name, "wb") as file:
        file.setparams((sound[0].size, width, 16_000, 0, "NONE", ""))
        file.writeframes(codes.reshape(-1, 1).view("u1")[:, :width].tobytes())


def heard(model):
    samples = open_samples(model, "s.wav")
    return samples[0].values[0].tolist(), " ".join(samples.warnings)


@pytest.mark.parametrize("width", [1, 2, 3, 4, None])
def test_every_depth_gives_the_same_waveform(width):
    record(width=width) if width else wavfile.write("s.wav", 16_000, SOUND.astype("f4"))
    assert heard(taking("f4", [None, None])) == ([SOUND.tolist()], "")
    assert heard(taking("i2", [4])) == ([0, 16384, -32768, -8192], "")
    assert heard(quantized([4], 0.25, 1)) == ([1, 3, -3, 0], "")


@pytest.mark.parametrize(
    ("sound", "shape", "expected", "warning"),
    [
        (SOUND, [None, 1], SOUND[:, None], ""),
        (SOUND, [None, 1, 4], SOUND[None, None], ""),
        (SOUND, [None, None, None], SOUND[None, None], ""),
        (SOUND, [1, 2, None], [[SOUND, SOUND]], ""),
        (STEREO, [None, 2, None], [STEREO.T], ""),
        (STEREO, [1, 4, 2], [STEREO], ""),
        (STEREO, [1, None], [SOUND / 2], "s.wav: its 2 channels are averaged"),
        (SOUND, [1, 3], [SOUND[:3]], "s.wav: its 4 frames are cut to the input's 3"),
        (SOUND, [5], [*SOUND, 0], "s.wav: its 4 frames are padded with silence to the input's 5"),
    ],
)
def test_a_sound_is_laid_out_for_its_input(sound, shape, expected, warning):
    record(sound)
    assert heard(taking("f4", shape)) == (np.array(expected).tolist(), warning)


@pytest.mark.parametrize(
    ("dtype", "shape", "message"),
    [
        ("f4", [None, 80, 3000], "does not have the shape of a waveform"),
        ("f4", [1, 80, None], "does not have the shape of a waveform"),
        ("f4", ["batch", "feature_size", "length"], "does not have the shape of a waveform"),
        ("f4", [], "does not have the shape of a waveform"),
        ("i8", [1, None], "suits floats and int16"),
    ],
)
def test_an_input_that_takes_no_waveform(dtype, shape, message):
    record()
    with pytest.raises(InputError, match=message):
        heard(taking(dtype, shape))


def test_a_cut_off_recording_is_refused_or_warned_of():
    record()
    content, model = Path("s.wav").read_bytes(), taking("f4", [None])
    for length in range(len(content)):
        Path("s.wav").write_bytes(content[:length])
        try:
            outcome = heard(model)[1]
        except LuciError as error:
            outcome = str(error)
        assert outcome.startswith("s.wav: ")


def test_recordings_beside_their_features_are_skipped():
    record()
    np.save("s.npy", np.ones((3, 4), "f4"))
    samples = open_samples(taking("f4", [1, 3, 4]), ".")
    assert (len(samples), samples.warnings) == (1, ["s.wav: is not a sample, and is skipped"])
    np.save("s.npy", SOUND)
    assert len(open_samples(taking("f4", [1, 4]), ".")) == 2

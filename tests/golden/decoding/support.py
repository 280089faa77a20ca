import json

import onnx

from tests.support.decoders import VOCABULARY, decoder

WINDOW = 10
# Spares a lossy pair the comparison of its layers at other sizes.
ONE_SIZE = {"input_ids": (1, 7), "attention_mask": (1, 7)}
FORMS = {
    "plain": {},
    "fused": {"fused": True},
    "fixed": {"cache": "fixed"},
    "uncached": {"cache": None},
}


def form(name, **options):
    return decoder(window=WINDOW, **FORMS[name], **options)


def saved(folder, **models):
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    return [folder / f"{name}.onnx" for name in models]


def blamed(report):
    assert report.verdict == "fail"
    first = report.findings[0]
    return first.suspects[0].name, first.step


def assert_clean(report, steps):
    assert (report.verdict, report.latent, report.warnings) == ("pass", [], [])
    assert [each.step for each in report.steps] == list(range(steps + 1))
    assert report.coverage.steps == steps


def tokenizer(folder, count=VOCABULARY):
    """Its words are w0, w1 and so on. It would pad and cut a text, as some files ask."""
    padding = {"strategy": {"Fixed": 30}, "direction": "Right", "pad_id": 0, "pad_type_id": 0}
    settings = {
        "version": "1.0",
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
        "padding": padding | {"pad_token": "w0"},
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {
            "type": "WordLevel",
            "vocab": {f"w{at}": at for at in range(count)},
            "unk_token": "w0",
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(settings))
    return folder / "tokenizer.json"

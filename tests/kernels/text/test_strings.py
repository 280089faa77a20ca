import numpy as np
import pytest

import luci_interp as luci
from luci_interp.kernels.image.image_decoder import ImageDecoder, ImageDecoderParams
from luci_interp.kernels.text.re2_syntax import compile_re2
from luci_interp.kernels.text.strings import (
    StringNormalizer,
    StringNormalizerParams,
)
from tests.support.circle_models import circle_operator, constant, result
from tests.support.kernels import run_kernel
from tests.support.onnx_models import assert_matches_onnxruntime, onnx_operator
from tests.support.oracles import in_litert

TEXTS = np.array(
    ["", "a", "A", "ab", "aB", "a\n", "a b", "É", "é", "12", "٣", "a.b", "]", "-", "\v", "a{,2}"],
    object,
)
PATTERNS = r"""\d+ \w* \s \S+ [^\W\d]+ [[:alpha:]]+ [[:^digit:]] \pL+ \p{Lu} \P{L}* (?i)é a(?i)b
    (?i:a)b (a(?i)|A)b a$\n (?m)a$\n (?s)a. a.*? \Qa.\Eb []-] [a-c]{1,2} a{,2} \x{e9} \x41 \101
    (?P<n>a)|12 \Aa\z a\b.* é\b (?U)a+ [^a]"""


def strings(*texts):
    return np.array(texts, object)


@pytest.mark.parametrize("pattern", PATTERNS.split())
def test_patterns_mean_what_they_do_in_re2(pattern):
    assert_matches_onnxruntime(*onnx_operator("RegexFullMatch", TEXTS, pattern=pattern))


@pytest.mark.parametrize(
    "pattern",
    [r"(a)\1", r"(?=a)", r"a++", r"(a", r"a)", r"[a", r"a\Z", r"\p{Greek}", r"\C", r"[[:odd:]]"],
)
def test_other_patterns_are_refused(pattern):
    with pytest.raises(luci.LuciError, match=r"pattern|RE2|not supported"):
        compile_re2(pattern)


@pytest.mark.parametrize(
    "attributes", [{}, {"maxsplit": 1}, {"delimiter": ","}, {"delimiter": ", ", "maxsplit": 1}]
)
def test_split_matches_onnxruntime(attributes):
    x = strings(" a, b  c ", "é,,", "d", " , ").reshape(2, 2)
    assert_matches_onnxruntime(*onnx_operator("StringSplit", x, outputs=2, **attributes))


def test_concat_broadcasts():
    assert_matches_onnxruntime(*onnx_operator("StringConcat", TEXTS[:, None], TEXTS))
    assert_matches_onnxruntime(*onnx_operator("StringConcat", TEXTS[1, ...], TEXTS[2, ...]))


def test_normalizer_drops_stop_words_in_any_case():
    params = StringNormalizerParams(stopwords=("É", "a"))
    assert run_kernel(StringNormalizer, strings("é", "A", "Bc"), params=params).tolist() == ["Bc"]
    assert run_kernel(StringNormalizer, strings("a")[None], params=params).tolist() == [[""]]
    with pytest.raises(luci.CheckError, match=r"not \[C\] or \[1,C\]"):
        run_kernel(StringNormalizer, TEXTS.reshape(2, -1), params=params)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "skips"), [(1, 0), (1, 2), (2, 1)])
def test_tf_idf_matches_onnxruntime(rng, mode, shortest, skips):
    attributes = {
        "min_gram_length": shortest,
        "max_gram_length": 3,
        "max_skip_count": skips,
        "pool_strings": list("ab" + "abbc" + "aab"),
        "ngram_counts": [0, 2, 6],
        "ngram_indexes": [0, 1, 2, 3, 4],
        "weights": rng.random(5).tolist(),
    }
    x = rng.choice(strings("a", "b", "c"), (3, 20))
    assert_matches_onnxruntime(*onnx_operator("TfIdfVectorizer", x, mode=mode, **attributes))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"min_gram_length": 3}, "no n-gram has a length from 3 to 2"),
        ({"max_skip_count": -1}, "skip count is negative"),
        ({"ngram_counts": [0, 2]}, "items 2 to 3 of a pool of 3 are not 2-grams"),
        ({"ngram_indexes": [0]}, "indexes must have shape"),
        ({"ngram_indexes": [0, -1]}, "missing or negative"),
        ({"weights": [1.0]}, "weights must have shape"),
    ],
)
def test_a_damaged_pool_is_refused(changes, message):
    attributes = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0, "mode": "TF"}
    attributes |= {"pool_int64s": [1, 2, 3], "ngram_counts": [0, 1], "ngram_indexes": [0, 1]}
    proto, feed = onnx_operator("TfIdfVectorizer", np.int32([1]), **attributes | changes)
    with pytest.raises(luci.CheckError, match=message):
        luci.Interpreter(luci.load(proto)).run(feed)


@pytest.mark.parametrize("values", [(2, 0, False), (3, 1, False), (3, 2, True), (9, 0, True)])
def test_skip_gram_matches_litert(values):
    options = (
        "SkipGramOptions",
        dict(zip(("ngramSize", "maxSkipSize", "includeAllNgrams"), values)),
    )
    sentence = constant(strings("a b  c\td é f "))
    content, _ = circle_operator("SKIP_GRAM", [sentence], [result(object)], options)
    model = luci.load(content)
    assert luci.Interpreter(model).run([])[0].tolist() == in_litert(model).run([])[0].tolist()


def test_a_damaged_image_decodes_as_empty():
    image = run_kernel(ImageDecoder, np.zeros(9, np.uint8), params=ImageDecoderParams())
    assert image.shape == (0, 0, 3)

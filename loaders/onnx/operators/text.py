from luci_interp.core import UnsupportedError
from luci_interp.kernels.text import strings
from luci_interp.kernels.text.tf_idf import TfIdfVectorizer, TfIdfVectorizerParams, Weighting
from luci_interp.loaders.onnx.node import OnnxNode
from luci_interp.loaders.onnx.registry import maps, maps_plainly
from luci_interp.loaders.translation import KernelSpec

# The languages whose dotted and dotless i change case in their own way.
_OWN_CASE_RULES = ("tr", "az", "crh", "ku", "tt")

maps_plainly({"StringConcat": strings.StringConcat}, since=20)


@maps("StringSplit", since=20)
def string_split(node: OnnxNode) -> KernelSpec:
    params = strings.StringSplitParams(node.text("delimiter", ""), node.int("maxsplit", -1))
    return KernelSpec(strings.StringSplit, params)


@maps("StringNormalizer", since=10)
def string_normalizer(node: OnnxNode) -> KernelSpec:
    locale = node.text("locale", "")
    if locale.replace("-", "_").partition("_")[0] in _OWN_CASE_RULES:
        raise UnsupportedError(f"the case rules of locale '{locale}' are not supported")
    params = strings.StringNormalizerParams(
        node.choice("case_change_action", strings.CaseChange),
        node.texts("stopwords", ()),
        node.flag("is_case_sensitive"),
    )
    return KernelSpec(strings.StringNormalizer, params)


@maps("RegexFullMatch", since=20)
def regex_full_match(node: OnnxNode) -> KernelSpec:
    return KernelSpec(strings.RegexFullMatch, strings.RegexFullMatchParams(node.text("pattern")))


@maps("TfIdfVectorizer", since=9)
def tf_idf_vectorizer(node: OnnxNode) -> KernelSpec:
    params = TfIdfVectorizerParams(
        node.choice("mode", Weighting),
        node.int("min_gram_length"),
        node.int("max_gram_length"),
        node.int("max_skip_count"),
        node.ints("ngram_counts"),
    )
    pool = node.array("pool_strings", "pool_int64s")
    columns = node.array("ngram_indexes")
    operands = (node.input(0), pool, columns, node.optional_array("weights"))
    return KernelSpec(TfIdfVectorizer, params, operands)

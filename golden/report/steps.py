"""A decoder's steps and its cache, as a report shows them."""

from collections.abc import Sequence
from dataclasses import replace

from luci_interp.golden.report.records import OutputResult, StepResult

_MOST_LISTED = 4


def step_columns(steps: Sequence[StepResult]) -> dict[str, list[str]]:
    return {
        "step": [str(each.step) for each in steps],
        "KL divergence": [f"{each.kl_divergence:.1e}" for each in steps],
        "max error": [f"{each.max_abs_error:.1e}" for each in steps],
        "golden's token": [_token(each.token, each.text) for each in steps],
        "same top token": list(map(_sameness, steps)),
    }


def _token(token: int, text: str | None) -> str:
    return str(token) if text is None else f"{token} '{text}'"


def _sameness(step: StepResult) -> str:
    if step.same_top_token or step.token == step.converted_token:
        return "yes" if step.same_top_token else "not in every row"
    return f"no: {_token(step.converted_token, step.converted_text)}"


def with_cache_as_one(outputs: Sequence[OutputResult]) -> list[OutputResult]:
    """Many parts of a cache that have one verdict share a row: that of the first to fail, or else
    of the furthest off.
    """
    rows = list(outputs)
    for verdict in dict.fromkeys(each.verdict for each in outputs):
        parts = [each for each in outputs if each.is_cache and each.verdict == verdict]
        if len(parts) > _MOST_LISTED:
            worst = max(parts, key=lambda each: each.max_abs_error or 0)
            shown = parts[0] if verdict == "fail" else worst
            rows = [each for each in rows if each not in parts]
            rows.append(replace(shown, name=f"{shown.name} and {len(parts) - 1} more"))
    return rows

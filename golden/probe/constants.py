"""Pair a region's constants with the source's, to see which parts no sample has exercised."""

from collections.abc import Iterator

import numpy as np

from luci_interp.core import Array
from luci_interp.core.domains import Index
from luci_interp.golden.align.operation import Constant
from luci_interp.golden.align.region import Region, Stretch
from luci_interp.golden.numerics.arrangement import ranked
from luci_interp.golden.numerics.values import is_float

_WIDEST_FIT = 1024
_MOST_ROWS = 64


def are_weights(array: Array) -> bool:
    """Several real values or codes, as against sizes, axes and single figures."""
    return array.size > 1 and (is_float(array) or array.itemsize <= 2)


def weights_of(stretch: Stretch) -> list[Constant]:
    return [
        c for each in stretch.operations for c in each.constants.values() if are_weights(c.array)
    ]


def matched_weights(region: Region) -> Iterator[Constant]:
    """The subject's that are one of the source's, in some axis order and up to their rounding."""
    arrays = (each.array for each in weights_of(region.reference))
    originals = [each for each in arrays if each.dtype.kind != "c"]
    for constant in weights_of(region.subject):
        is_real, size = constant.array.dtype.kind != "c", constant.array.size
        if is_real and any(_is_copy(constant, each) for each in originals if each.size == size):
            yield constant


def _is_copy(constant: Constant, original: Array) -> bool:
    array = constant.array
    arranged = ranked(original, array)[0][1].apply(original)
    if constant.step is None:
        return bool(np.array_equal(array, arranged))
    return bool((np.abs(array - arranged) <= constant.step).all())


def odd_rows(region: Region) -> list[int]:
    """The rows of looked-up tables that fit the source's worst, worst first.

    They are only where probes look first, so a converter may have rescaled or projected a table.
    """
    rows: list[int] = []
    for table in _tables(region.subject):
        for original in _tables(region.reference):
            if len(original) != len(table):
                rows += [min(len(original), len(table)), max(len(original), len(table)) - 1]
            elif not np.array_equal(table, original):
                misfit = _misfit(*(np.asarray(each, np.float32) for each in (table, original)))
                rows += np.argsort(-misfit, kind="stable")[:_MOST_ROWS].tolist()
    return rows


def _tables(stretch: Stretch) -> Iterator[Array]:
    """With a row for each index."""
    for operation in stretch.operations:
        for position, domain in operation.kernel.domains.items() if operation.kernel else ():
            table = operation.constants.get(domain.table) if isinstance(domain, Index) else None
            if table and position not in operation.constants and table.array.size:
                array = table.array
                if array.dtype == object:
                    array = np.unique(array.astype(str), return_inverse=True)[1].reshape(
                        array.shape
                    )
                rows = np.moveaxis(array, getattr(operation.params, "axis", 0), 0)
                yield rows.reshape(len(rows), -1)


def _misfit(table: Array, original: Array) -> Array:
    """How far each row is from the best linear map of the source's."""
    table, original = (np.nan_to_num(each - each.mean(0), copy=False) for each in (table, original))
    if table.shape == original.shape:
        energy = np.einsum("ij,ij->j", original, original)
        factors = np.einsum("ij,ij->j", table, original) / np.where(energy, energy, 1)
        fitted = np.multiply(original, factors, out=original)
    elif original.shape[1] <= _WIDEST_FIT:
        fitted = original @ np.linalg.lstsq(original.T @ original, original.T @ table)[0]
    else:
        return np.zeros(len(table))
    table -= fitted
    return np.asarray(np.abs(table, out=table).max(1))

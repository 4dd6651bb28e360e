"""Checks on arguments, shared so that every part of the package refuses bad input alike."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator | None


def _unwrapped(name: str, value: Any) -> Any:
    """Take the numbers out of PyTorch's tensors, and refuse a mask that NumPy would drop."""
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {int, float, bool}:
            return value
        return [_unwrapped(name, part) for part in value]
    if hasattr(value, "detach"):
        tensor = value.detach().cpu()
        return tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor
    if hasattr(value, "filled") and np.ma.is_masked(value):
        raise ValueError(
            f"{name} is a masked array, and its mask would be ignored; "
            "fill the masked entries, or mark padding with lengths"
        )
    return value


def as_numbers(name: str, value: Any) -> Array:
    """Return ``value`` as a rectangular array of real numbers, without copying."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    value = _unwrapped(name, value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"{name} must be rectangular, but its rows differ in length; "
            "birnn_ref.pad(sequences) returns a padded batch and its lengths"
        ) from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}")
    return array


def as_plain(array: Array, dtype: type) -> Array:
    """A writable array in C order, which is the only kind that compiled code may be given."""
    return (
        array if array.dtype == dtype and array.flags.carray else np.array(array, dtype, order="C")
    )


def as_size(name: str, value: Any, least: int = 1) -> int:
    """Return ``value`` as an integer no smaller than ``least``."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, got {value}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a ``value`` that is not one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_shape(name: str, array: Array, shape: tuple[int, ...]) -> None:
    """Refuse an ``array`` of any other shape."""
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")


def first_offender(name: str, array: Array, bad: Array) -> str:
    """Describe the first entry marked in ``bad``, such as ``x[0, 2] is -2``."""
    index = np.unravel_index(np.argmax(bad), bad.shape)
    return f"{name}[{', '.join(map(str, index))}] is {array[index]}"


def _advice_on_mask(given: Array) -> str:
    if not np.isin(given, (0, 1)).all():
        return ""
    if (np.diff(given.astype(int)) > 0).any():
        return (
            "; this looks like a mask whose real steps do not all come first, which no lengths "
            "can express: keep only the real steps, and pad them on the right with birnn_ref.pad"
        )
    return "; if this is a mask, true at the real steps, pass mask.sum(axis=-1)"


def all_below(integers: Array, limit: int) -> bool:
    """Whether all are from 0 up to ``limit``. Read without a sign, a negative one is huge."""
    unsigned = integers.view(np.uint64)
    return not unsigned.size or unsigned.item(unsigned.argmax()) < limit


def as_lengths(lengths: ArrayLike | None, batch: int, steps: int, name: str = "lengths") -> Array:
    """Return one length per sequence; ``None`` means that nothing is padding."""
    if lengths is None:
        return np.array([steps], np.int64).repeat(batch)
    given = as_numbers(name, lengths)
    if given.dtype == np.int64 and given.shape == (batch,) and all_below(given, steps + 1):
        return given.copy()
    given = np.atleast_1d(given)
    if given.dtype == bool or given.ndim > 1:
        raise ValueError(
            f"{name} must hold one integer per sequence, got {given.dtype} of shape "
            f"{given.shape}{_advice_on_mask(given)}"
        )
    if len(given) != batch:
        raise ValueError(
            f"{name} must have {batch} entries, one per sequence, got {len(given)}"
            + (_advice_on_mask(given) if len(given) == steps else "")
        )
    for bad, rule in (
        (given != np.floor(given), "must be whole numbers"),
        (given < 0, "must not be negative"),
        (given > steps, f"must not exceed the {steps} steps of the input"),
    ):
        if bad.any():
            raise ValueError(f"{name} {rule}, but {first_offender(name, given, bad)}")
    return given.astype(np.int64)


def read_only(array: Array) -> Array:
    """A copy that cannot be edited, nor have its flag set to allow it."""
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)

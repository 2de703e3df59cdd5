"""The PDFium calls that are made for every word or object of a page, in bulk.

Through pypdfium2's checked bindings, each call costs several times what PDFium spends on it. Here
the pointers are plain integers, and `map` keeps the loop out of the interpreter.
"""

import ctypes
import struct
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import pypdfium2.raw as pdfium

Rect = tuple[float, float, float, float]
"""Left, top, right and bottom in a page's own space, where y grows upward."""

_RECT = struct.Struct("4f")
_POINTER, _INT = ctypes.c_void_p, ctypes.c_int


def _unchecked(function: Any, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)(ctypes.cast(function, _POINTER).value or 0)


def _address(handle: Any) -> int:
    return _POINTER.from_buffer(handle).value or 0


_character_box = _unchecked(pdfium.FPDFText_GetLooseCharBox, _INT, _POINTER, _INT, _POINTER)
_object = _unchecked(pdfium.FPDFPage_GetObject, _POINTER, _POINTER, _INT)
_object_type = _unchecked(pdfium.FPDFPageObj_GetType, _INT, _POINTER)


def character_boxes(text_page: Any, indices: Sequence[int]) -> list[Rect]:
    """Boxes as high as the font, so that they are alike along a line."""
    buffer = (ctypes.c_char * (_RECT.size * len(indices)))()
    start = ctypes.addressof(buffer)
    places = range(start, start + len(buffer), _RECT.size)
    sum(map(_character_box, repeat(_address(text_page)), indices, places))
    return list(_RECT.iter_unpack(buffer))


def object_types(page: Any) -> list[int]:
    count = pdfium.FPDFPage_CountObjects(page)
    return list(map(_object_type, map(_object, repeat(_address(page)), range(count))))

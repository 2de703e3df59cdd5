"""Form values and comments, which lie over a PDF page and are no part of its text."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as pdfium

from earmark.documents.pdf.calls import Rect

_SILENT = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP)
_SWITCHES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)


@dataclass(frozen=True)
class Annotation:
    text: str
    rect: Rect
    author: str | None = None
    """None for what shows on the page itself: a form value, or typed-on text."""


def annotations(page: Any, form: Any) -> Iterator[Annotation]:
    for index in range(pdfium.FPDFPage_GetAnnotCount(page)):
        handle = pdfium.FPDFPage_GetAnnot(page, index)
        try:
            if (found := _read(handle, form)) and found.text.strip():
                yield found
        finally:
            pdfium.FPDFPage_CloseAnnot(handle)


def _read(handle: Any, form: Any) -> Annotation | None:
    kind = pdfium.FPDFAnnot_GetSubtype(handle)
    if kind in _SILENT or pdfium.FPDFAnnot_GetFlags(handle) & pdfium.FPDF_ANNOT_FLAG_HIDDEN:
        return None
    box = pdfium.FS_RECTF()
    pdfium.FPDFAnnot_GetRect(handle, box)
    (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
    rect = left, top, right, bottom
    if kind == pdfium.FPDF_ANNOT_WIDGET:
        return Annotation(_value(handle, form), rect)
    text = _string(pdfium.FPDFAnnot_GetStringValue, handle, b"Contents")
    if kind == pdfium.FPDF_ANNOT_FREETEXT:
        return Annotation(text, rect)
    return Annotation(text, rect, _string(pdfium.FPDFAnnot_GetStringValue, handle, b"T"))


def _value(handle: Any, form: Any) -> str:
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, handle) if form else -1
    if kind < 0:  # merging PDFs often keeps the fields but loses the form that lists them
        return _string(pdfium.FPDFAnnot_GetStringValue, handle, b"V")
    if kind in _SWITCHES:
        return "☒" if pdfium.FPDFAnnot_IsChecked(form, handle) else "☐"
    if kind in _CHOICES:
        chosen = [
            _string(pdfium.FPDFAnnot_GetOptionLabel, form, handle, option)
            for option in range(pdfium.FPDFAnnot_GetOptionCount(form, handle))
            if pdfium.FPDFAnnot_IsOptionSelected(form, handle, option)
        ]
        if chosen:
            return ", ".join(chosen)
    return _string(pdfium.FPDFAnnot_GetFormFieldValue, form, handle)


def _string(getter: Callable[..., int], *arguments: object) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    getter(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0")

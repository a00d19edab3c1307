"""The level and upright lines that a PDF's page draws, and the grids of cells that they enclose."""

import ctypes
from collections.abc import Iterator
from functools import reduce
from itertools import islice, product
from operator import ior
from statistics import fmean
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from citewell.reading.formats.pdf.glyphs import Glyphs

# In points: rules this close are one.
_SLACK = 3
# Past these, a page holds a drawing.
_MOST_DRAWINGS, _MOST_RULES, _MOST_CROSSINGS = 50, 40_000, 6000

Rect = tuple[float, float, float, float]


class GridCell(NamedTuple):
    """`top` grows down the page: it is a line's `bottom` with the sign turned."""

    left: float
    top: float
    right: float
    bottom: float


class _Rule(NamedTuple):
    """An upright rule lies at an x and runs along y. For a level one it is the reverse."""

    at: float
    start: float
    end: float

    def reaches(self, place: float) -> bool:
        return self.start - _SLACK <= place <= self.end + _SLACK


def grids_of(page: pypdfium2.PdfPage, glyphs: Glyphs) -> list[list[GridCell]]:
    """The cells that the page's rules enclose, in groups that touch."""
    boxes = [glyphs.oriented(*box) for box in _drawn_lines(page)]
    upright = _joined([_Rule(left, -top, -bottom) for left, right, bottom, top in boxes if right - left <= 1])
    level = _joined([_Rule(-top, left, right) for left, right, bottom, top in boxes if top - bottom <= 1])
    if len(upright) * len(level) > 20 * _MOST_CROSSINGS:
        return []
    # Each grid is a set of its cells and their corners, so two that share a member are one.
    grids: list[set[tuple[float, ...]]] = []
    for cell in _cells(sorted(upright + _missing_sides(upright, level)), level):
        own: set[tuple[float, ...]] = {cell, *product((cell.left, cell.right), (cell.top, cell.bottom))}
        touched = [grid for grid in grids if not grid.isdisjoint(own)]
        grids = [grid for grid in grids if grid.isdisjoint(own)] + [reduce(ior, [*touched, own])]
    return [sorted(one for one in grid if isinstance(one, GridCell)) for grid in grids]


def _joined(pieces: list[_Rule]) -> list[_Rule]:
    """The rules that these pieces make up, in order. A table is often drawn cell by cell."""
    groups: list[list[_Rule]] = []
    for piece in sorted(piece for piece in pieces if piece.end - piece.start >= _SLACK):
        if not groups or piece.at > groups[-1][-1].at + _SLACK:
            groups.append([])
        groups[-1].append(piece)
    rules: list[_Rule] = []
    for group in groups:
        at = fmean(piece.at for piece in group)
        for start, end in sorted(piece[1:] for piece in group):
            if rules and rules[-1].at == at and rules[-1].reaches(start):
                rules[-1] = _Rule(at, rules[-1].start, max(end, rules[-1].end))
            else:
                rules.append(_Rule(at, start, end))
    return rules


def _missing_sides(upright: list[_Rule], level: list[_Rule]) -> list[_Rule]:
    """A table may be open at the sides. Its level rules then stick out beyond the outermost upright one."""
    sides: list[_Rule] = []
    for rule in sorted(upright, key=lambda one: one.start - one.end)[:20]:
        crossed = [
            one for one in level if rule.reaches(one.at) and one.start + _SLACK < rule.at < one.end - _SLACK
        ]
        if len(crossed) > 2:
            for x in (max(one.start for one in crossed), min(one.end for one in crossed)):
                beside = (one for one in upright + sides if one.start < rule.end and rule.start < one.end)
                if all(abs(one.at - x) >= 2 * _SLACK for one in beside):
                    sides.append(rule._replace(at=x))
    return sides


def _cells(upright: list[_Rule], level: list[_Rule]) -> Iterator[GridCell]:
    """For each crossing, the smallest closed box that has it as its top left corner."""
    crossing = {
        top: [side for side in upright if side.reaches(top.at) and top.reaches(side.at)] for top in level
    }
    if sum(map(len, crossing.values())) > _MOST_CROSSINGS:
        return
    for top, sides in crossing.items():
        for place, left in enumerate(sides):
            boxes = (
                GridCell(left.at, top.at, right.at, bottom.at)
                for bottom in level
                if bottom.at > top.at and left.reaches(bottom.at) and bottom.reaches(left.at)
                for right in sides[place + 1 :]
                if right.at > left.at and right.reaches(bottom.at) and bottom.reaches(right.at)
            )
            yield from islice(boxes, 1)


def _drawn_lines(page: pypdfium2.PdfPage) -> list[Rect]:
    """The level and upright pieces of a page's paths. A page that is mostly drawings has none."""
    rules: list[Rect] = []
    drawings = 0
    for path, matrix in _paths(page):
        pieces = _straight_pieces(path)
        drawings += not pieces
        if drawings > _MOST_DRAWINGS + len(rules) / 4 or len(rules) > _MOST_RULES:
            return []
        if pieces:
            placed = _matrix_of(path).multiply(matrix)
            rules += [placed.on_rect(*piece) for piece in pieces]
    return rules


def _paths(page: pypdfium2.PdfPage) -> Iterator[tuple[Any, pypdfium2.PdfMatrix]]:
    """Each with the matrix of the forms that hold it. pypdfium2's own walk wraps every piece of text too."""
    handle, unmoved = page.raw, pypdfium2.PdfMatrix()
    shapes = [
        (raw.FPDFPage_GetObject(handle, index), unmoved) for index in range(raw.FPDFPage_CountObjects(handle))
    ]
    for shape, outer in shapes:
        kind = raw.FPDFPageObj_GetType(shape)
        if kind == raw.FPDF_PAGEOBJ_PATH:
            yield shape, outer
        elif kind == raw.FPDF_PAGEOBJ_FORM:
            matrix = _matrix_of(shape).multiply(outer)
            shapes += [
                (raw.FPDFFormObj_GetObject(shape, index), matrix)
                for index in range(raw.FPDFFormObj_CountObjects(shape))
            ]


def _matrix_of(shape: Any) -> pypdfium2.PdfMatrix:
    raw.FPDFPageObj_GetMatrix(shape, own := raw.FS_MATRIX())
    return pypdfium2.PdfMatrix.from_raw(own)


def _straight_pieces(path: Any) -> list[Rect]:
    """Empty if the path has a slope, or more curves than a box with round corners."""
    x, y = ctypes.c_float(), ctypes.c_float()
    pieces, last, length = [], (0.0, 0.0), raw.FPDFPath_CountSegments(path)
    for index in range(length):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        step = raw.FPDFPathSegment_GetType(segment)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        point = x.value, y.value
        if step == raw.FPDF_SEGMENT_LINETO:
            shorter, longer = sorted((abs(point[0] - last[0]), abs(point[1] - last[1])))
            if shorter > max(1.5, longer / 50):
                return []
            pieces.append((*last, *point))
        elif step == raw.FPDF_SEGMENT_BEZIERTO and not 16 <= length <= 20:
            return []
        last = point
    return pieces

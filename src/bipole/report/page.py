"""One self-contained HTML page. All text is escaped, and every picture is embedded."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor

from bipole.io.images import to_pillow


@dataclass(frozen=True)
class Picture:
    """An encoded image. Charts take the page's width; other pictures sit side by side."""

    caption: str
    mime: str
    content: bytes

    @property
    def uri(self) -> str:
        return f"data:{self.mime};base64,{base64.b64encode(self.content).decode()}"


@dataclass(frozen=True)
class Folded:
    """A table that opens on a click."""

    summary: str
    table: pd.DataFrame


type Block = str | pd.DataFrame | Picture | Folded


@dataclass(frozen=True)
class Section:
    """A heading over paragraphs, tables and pictures."""

    title: str
    blocks: Sequence[Block]


def chart(caption: str, figure: Figure) -> Picture:
    """A figure as SVG, the same bytes each time."""
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": "bipole"}):
        figure.savefig(buffer, format="svg", dpi=300, metadata={"Date": None})
    return Picture(caption, "image/svg+xml", buffer.getvalue())


def pdf(figure: Figure) -> bytes:
    """A figure as PDF, with text that can be edited."""
    buffer = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(buffer, format="pdf", dpi=300, metadata={"CreationDate": None})
    return buffer.getvalue()


def picture(caption: str, pixels: NDArray[Any] | Tensor) -> Picture:
    """A still as PNG, or a film as a looping GIF at a third of 60 frames a second."""
    buffer = io.BytesIO()
    shown = pixels.movedim(-3, -1).numpy() if isinstance(pixels, Tensor) else pixels
    first, *rest = (to_pillow(f.squeeze(-1) if f.shape[-1] == 1 else f) for f in _frames(shown))
    if not rest:
        first.save(buffer, format="png")
        return Picture(caption, "image/png", buffer.getvalue())
    first.save(buffer, format="gif", save_all=True, append_images=rest, duration=50, loop=0)
    return Picture(caption, "image/gif", buffer.getvalue())


def _frames(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels if pixels.ndim == 4 else pixels[None]


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def render(
    title: str,
    lead: Sequence[str],
    sections: Sequence[Section],
    template: str = "page.html",
    **extra: object,
) -> str:
    """The page: `lead` is the finding, shown first. A `template` may extend `page.html`."""
    environment = Environment(loader=PackageLoader("bipole.report"), autoescape=True)
    environment.filters["cell"] = _cell
    environment.filters["kind"] = lambda block: type(block).__name__
    page = environment.get_template(template)
    return page.render(title=title, lead=lead, sections=sections, **extra)

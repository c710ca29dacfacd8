"""One self-contained HTML page, built from sections of text, tables and figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import jinja2
import pandas as pd
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from wqjax.storage.files import write_text
from wqjax.text import time_text

TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("wqjax.report"), autoescape=True)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
MAX_TABLE_ROWS = 200
# Named buttons only: Plotly's usual set has one that uploads the figure's data.
PLOT_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
    "responsive": True,
    "toImageButtonOptions": {"format": "svg"},
}

Block: TypeAlias = str | pd.DataFrame | go.Figure


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: Sequence[Block]


def write_page(title: str, sections: Sequence[Section], path: Path) -> None:
    """Plain strings become escaped paragraphs; `Markup` goes in as it is. Empty sections are left out."""
    rendered = [
        (
            section.heading,
            [_render(block, f"figure-{order}-{place}") for place, block in enumerate(section.blocks)],
        )
        for order, section in enumerate(each for each in sections if each.blocks)
    ]
    page = TEMPLATES.get_template("page.html")
    write_text(page.render(title=title, sections=rendered, plotly=Markup(get_plotlyjs())), path)


def bullets(sentences: Iterable[str]) -> Markup:
    return Markup("<ul>{}</ul>").format(Markup("").join(Markup("<li>{}</li>").format(each) for each in sentences))


def folded(heading: str, table: pd.DataFrame) -> list[Block]:
    """A table that opens on a click, or nothing if it is empty."""
    return [] if table.empty else [Markup("<details><summary>{}</summary>{}</details>").format(heading, _render(table))]


def percent(chance: float) -> str:
    """A forecast is never certain, so it is not rounded to certainty."""
    return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _render(block: Block, name: str = "") -> Markup:
    if isinstance(block, Markup):
        return block
    if isinstance(block, str):
        return Markup("<p>{}</p>").format(block)
    if isinstance(block, pd.DataFrame):
        shown = block.head(MAX_TABLE_ROWS).apply(_with_times_as_text)
        table = Markup(shown.to_html(index=False, border=0, na_rep="", float_format=number))
        rest = _render(f"The first {len(shown)} of {len(block):,} rows.") if len(block) > len(shown) else ""
        return Markup('<div class="table">{}</div>').format(table) + rest
    return Markup(block.to_html(full_html=False, div_id=name, include_plotlyjs=False, config=PLOT_CONFIG))


def _with_times_as_text(column: pd.Series) -> pd.Series:
    return column.map(time_text).where(column.notna(), "") if column.dtype.kind == "M" else column

"""One self-contained HTML page, built from sections of text, tables and figures."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlencode

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from wqjax.data.provenance import now
from wqjax.plots.style import Figure
from wqjax.report.tables import Table
from wqjax.report.wording import ago, moment
from wqjax.storage.files import write_text

# Text is a paragraph, unless it is `Markup`; a list is a row of blocks, side by side where there is room.
Block: TypeAlias = str | Table | Figure | list["Block"]


@dataclass(frozen=True)
class Section:
    """`link` is its name in the list of contents, where that should be shorter than the heading."""

    heading: str
    blocks: Sequence[Block]
    link: str = ""


def write_page(
    title: str, facts: Mapping[str, str], sections: Sequence[Section], path: Path, last_sample: pd.Timestamp
) -> None:
    """`facts` say what the page rests on, and stand under its title. Empty sections are left out."""
    made = now()
    page = render(
        "page.html",
        title=title,
        facts=facts,
        made=f"{moment(made)}{ago(last_sample, made.tz_localize(None), 'the last sample')}",
        version=version("wqjax"),
        sections=[each for each in sections if each.blocks],
        plotly=Markup((files("plotly") / "package_data/plotly.min.js").read_text(encoding="utf-8")),
    )
    write_text(page, path)


def render(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(**values))


def bullets(sentences: Sequence[str]) -> list[Block]:
    items = Markup("").join(Markup("<li>{}</li>").format(each) for each in sentences)
    return [Markup("<ul>{}</ul>").format(items)] if sentences else []


def packed(values: np.ndarray) -> str:
    """Float32 or int8 numbers for the page's scripts, which unpack only those that they draw."""
    return base64.b64encode(values.tobytes()).decode()


def _as_json(value: Any) -> Any:
    """Arrays as lists, with null for what JSON has no number for."""
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    array = np.asarray(value)
    if array.dtype.kind == "M":
        return np.datetime_as_string(array, "s").tolist()
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array.astype(float).round(8), None).tolist()  # type: ignore[call-overload]
    return array.tolist()


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("wqjax.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": _as_json}
_TEMPLATES.filters["address"] = lambda station: "#" + urlencode({"station": station})

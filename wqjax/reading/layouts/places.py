"""Where each station is, from columns such as its latitude and its river. Reports map and search them."""

import pandas as pd

from wqjax.data.reading_log import ReadingLog
from wqjax.reading.containers.sheets import Sheet, cell_text
from wqjax.reading.formats import FORMATS, keys_of, name_key

_FACT_OF_KEY = {key: fact for fact, names in FORMATS["places"].items() for key in keys_of(names)}


def place_fact(column: object) -> str | None:
    """Which of the `places` in `formats.yaml` a column holds."""
    return _FACT_OF_KEY.get(name_key(str(column)))


def note_places(sheet: Sheet, station: pd.Categorical, reading_log: ReadingLog) -> None:
    """A station's last cell counts, as stations are moved and renamed."""
    for name in sheet.cells:
        if fact := place_fact(name):
            cells = pd.DataFrame({"station": station, "cell": sheet.cells[name].array}).dropna()
            last = cells[cells["cell"] != ""].drop_duplicates("station", keep="last")
            texts = map(cell_text, last["cell"].tolist())
            reading_log.places.setdefault(fact, {}).update(zip(last["station"].tolist(), texts, strict=True))

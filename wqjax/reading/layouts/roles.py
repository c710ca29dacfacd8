"""Gives each column its role: as the user says, by a name that a format uses, or by what its cells hold."""

from wqjax.data.reading_log import NO_VALUES, Role
from wqjax.data.vocabulary import find_unit
from wqjax.errors import InputError
from wqjax.reading.cells.flags import schemes_for
from wqjax.reading.containers.sheets import NoTable
from wqjax.reading.formats import CELLS, NAMES, ROLES
from wqjax.reading.layouts.columns import Column, Layout
from wqjax.reading.layouts.companions import find_companions, find_flags, find_units
from wqjax.reading.layouts.times import TIME_ROLES, find_time_columns
from wqjax.text import some_of

LABELS = "codes, counters or coordinates"
_LABEL_NAMES = {key for role in ("station", "sample", *TIME_ROLES) for key in ROLES[role]}
_LONG_ROLES = ("indicator", "definition", "form", "statistic", "limit", "limit_unit")


def find_roles(layout: Layout) -> None:
    """Every role that one column shows by itself. `keys.py` finds those that only the rows together show."""
    _as_told(layout)
    find_time_columns(layout)
    for kind in ("station", "zone", "half_day"):
        _by_name(layout, kind)
    for column in layout.free:
        if column.key in ROLES["sample"]:
            layout.assign(column, "sample")
    _find_depths(layout)
    _find_shape(layout)
    fractions = [column for column in layout.free if not column.is_known and not column.is_numeric]
    fractions = [column for column in fractions if column.key in ROLES["fraction"] or column.only("fraction")]
    if fractions and not layout.having("fraction"):
        layout.assign(fractions[0], "fraction")
    for column in () if layout.is_wide or layout.having("form") else layout.free:
        if column.only("form") and not layout.having("form"):
            layout.assign(column, "form")
    find_companions(layout)
    if layout.is_wide:
        # A column may be empty because all its results are non-detects, which only its flags show.
        owners = [layout.columns.get(role.of) for role in layout.roles.values() if role.of]
        for column in layout.free + [each for each in owners if each and each.name not in layout.roles]:
            if (column.is_known or column.is_numeric) and not _is_label(layout, column):
                layout.assign(column, "value")
    find_units(layout)
    find_flags(layout)


def ignore_the_rest(layout: Layout) -> None:
    for column in (column for name, column in layout.columns.items() if name not in layout.roles):
        if column.is_empty or (column.is_known and not column.some):
            layout.assign(column, "ignored", why=NO_VALUES)
        elif schemes_for(column.name, "samples") and column.key not in _LABEL_NAMES:
            layout.assign(column, "quality")
        elif column.is_named("other_depth"):
            layout.assign(column, "ignored", why="a depth, but not the sample's")
        elif not layout.is_wide:
            layout.assign(column, "ignored", why="details beside the values")
        else:
            layout.assign(column, "ignored", why=LABELS if _is_label(layout, column) else "text, not numbers")


def _as_told(layout: Layout) -> None:
    told = layout.instructions
    times = [told.time] if not told.time or layout.find(told.time) else told.time.split(",", 1)
    flags = [
        ("station", told.station, "--station"),
        *zip(("time", "clock"), times, ("--time", "--time"), strict=False),
        ("variable", told.variable_column, "--variable-column"),
        ("value", told.value_column, "--value-column"),
    ]
    for kind, name, flag in flags:
        if name and not (column := layout.find(name)):
            choices = some_of(list(layout.columns), 30)
            raise NoTable(f"{layout.sheet.place} has no column {name!r}. Give {flag} one of: {choices}.")
        if name and column:
            layout.assign(column, kind)
    flagged = {role.kind for role in layout.roles.values()}
    for name, text in () if layout.namer.is_tidy else told.columns.items():
        kind, of, _ = Role.parse(text)
        if (column := layout.find(name)) and column.name not in layout.roles and kind not in flagged:
            # The variable of a wide table is a column of values.
            is_value = kind == "variable" and not _may_name_variables(column) and column.mostly(r".*[.,]")
            owner = layout.find(of)
            why = "as told" * (kind == "ignored")
            layout.assign(column, "value" if is_value else kind, owner.name if of and owner else of, why)
    layout.told = set(layout.roles)


def _named(layout: Layout, kind: str) -> list[Column]:
    """The columns without a role that have a usual name for this one, the best first."""
    keys = ROLES[kind]
    found = [column for name, column in layout.columns.items() if column.key in keys and name not in layout.roles]
    return sorted(found, key=lambda column: (column.is_empty, keys.index(column.key)))


def _by_name(layout: Layout, kind: str) -> None:
    if not layout.having(kind) and (found := _named(layout, kind)) and not found[0].is_empty:
        layout.assign(found[0], kind)


def _find_depths(layout: Layout) -> None:
    """A row's depth is the first that these give: a result's own, then the sample's, then one in words."""
    found = [column for column in layout.free if not column.series.indicator and _is_depth(column)]
    for column in sorted(found, key=lambda column: (not column.is_numeric, not column.key.startswith("result"))):
        layout.assign(column, "depth")


def _is_depth(column: Column) -> bool:
    if column.is_named("depth") or column.only("length"):
        return bool(column.some) and not column.only("length")
    words = [text for text in column.some if CELLS["layer"].fullmatch(text)]
    # Letters, or only one such word, could be anything.
    is_telling = sum(len(text) > 1 and not text.startswith("mid") for text in words) > 1
    return (is_telling or column.is_named("layer")) and len(column.some) == len(words) > 0


def _is_label(layout: Layout, column: Column) -> bool:
    """Whether a column is named as a counter, a code, a coordinate or the depth of the water."""
    unit = find_unit(column.series.unit)
    if column.series.indicator or (unit and unit.kind not in ("none", "length")):
        return column.is_named("uncertainty")
    is_coordinate = column.label in ("x", "y") and bool(layout.find("x") and layout.find("y"))
    is_named = any(map(column.is_named, ("label", "coordinate", "other_depth", "uncertainty")))
    return is_named or is_coordinate or column.key in _LABEL_NAMES


def _find_shape(layout: Layout) -> None:
    """Long where a column's cells name the variables; otherwise wide, with a variable in each column."""
    variable = next(iter(layout.having("variable")), None)
    variable = variable or next((each for each in _named(layout, "variable") if _may_name_variables(each)), None)
    named = [each for each in _named(layout, "value") if each.key not in ROLES["time"] or each.is_numeric]
    values = layout.having("value") or [each for each in named if each is not variable][:1]
    if len(values) > 1 and not layout.having("variable"):
        return
    unknown = [column for column in layout.free if not column.series.indicator]
    numbers = [column for column in unknown if column.is_numeric and not _is_label(layout, column)]
    numbers = [column for column in numbers if column is not variable and not _is_aside(column)]
    worded = [column for column in unknown if not column.is_numeric and not column.units and column not in values]
    has_units = bool(layout.having("unit")) or any(column.units for column in unknown)
    measured = [column for column in layout.free if column.series.indicator] + [
        column for column in layout.having("value") if column.series.indicator
    ]
    is_named_long = bool(values) and not any(column in measured for column in values)
    if not variable and (is_named_long or (not measured and (has_units or len(numbers) <= 2))):
        variable = _naming_variables(layout, worded, is_likely=is_named_long or has_units)
    if not variable:
        return
    if not values:
        is_sure = variable.name in layout.told or 2 * variable.indicators > len(variable.some[:100])
        if measured and not is_sure:
            return
        values = [column for column in numbers if column.is_named("value")] or numbers
        if len(values) != 1 and not is_sure and not has_units:
            return
        if len(values) != 1:
            raise InputError(
                f"{layout.sheet.place} lists variables in {variable.name!r}, but has no column called value. "
                f"Name the column of values with --value-column: {some_of([each.name for each in values], 12)}."
            )
    layout.assign(variable, "variable")
    layout.assign(values[0], "value")
    for kind in _LONG_ROLES:
        _by_name(layout, kind)


def _may_name_variables(column: Column) -> bool:
    """Numbers do only as USGS parameter codes."""
    return bool(column.some) and (not column.is_numeric or column.mostly(r"\d{5}$"))


def _is_aside(column: Column) -> bool:
    is_result = bool(NAMES["value"].fullmatch(column.label.rpartition(" ")[2])) and not column.is_named("aside")
    return column.key in ROLES["limit"] or column.is_named("flags") or (column.is_named("detail") and not is_result)


def _naming_variables(layout: Layout, worded: list[Column], is_likely: bool) -> Column | None:
    """The column whose cells name indicators or, in a table that is likely long, go with the units."""
    best = max(worded, key=lambda column: column.indicators, default=None)
    if best and (2 * best.indicators > len(best.some[:100]) or (is_likely and best.indicators > 1)):
        # States and stations are also called AL or MN.
        is_telling = is_likely or any(len(text) > 2 or text in ("do", "ph", "tp", "tn") for text in best.some)
        if is_telling:
            return best
    if not is_likely:
        return None
    hinted = [column for column in worded if column.is_named("variable")]
    units = next((column for column in layout.columns.values() if len(column.units) > 1 and not column.is_known), None)
    if hinted or units is None:
        return next(iter(hinted), None)
    cells = layout.sheet.cells.iloc[:: max(1, len(units.cells) // 5_000)]
    sizes = {column: cells[column.name].nunique() for column in worded if not column.is_named("detail")}
    pairs = {column: len(cells[[column.name, units.name]].dropna().drop_duplicates()) for column in sizes}
    fitting = [column for column, size in sizes.items() if 1 < size < len(cells) and pairs[column] <= 1.2 * size]
    return min(fitting, key=sizes.__getitem__, default=None)

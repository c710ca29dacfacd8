"""Columns that say something about the values of another: units, signs, detection limits and quality flags."""

import re

import pandas as pd

from wqjax.data.vocabulary import interpret, words
from wqjax.reading.cells.flags import is_bound, schemes_for
from wqjax.reading.formats import CELLS, FORMATS, ROLES, pattern
from wqjax.reading.layouts.columns import Column, Layout

_AFFIXES = {
    kind: [pattern(rf"(?:{affix})\s(?P<stem>.+)"), pattern(rf"(?P<stem>.+?)\s(?:{affix})")]
    for kind, affix in FORMATS["affixes"].items()
}
_MOST_NUMBERED_FLAGS = 16


def find_companions(layout: Layout) -> None:
    """The columns named after another, as `TP_flag` is, if their cells fit."""
    stems = {column: found for column in layout.free if (found := _stems(column))}
    if not stems:
        return
    owners = [column for column in layout.columns.values() if column not in stems or column.is_known]
    by_key = {"".join(words(interpret(column.name).quantity)): column for column in owners}
    by_key |= {"".join(words(column.name)): column for column in owners}
    for column, found in stems.items():
        for kind, stem in found:
            owner = by_key.get(stem.replace(" ", "")) or _alike(stem, column, owners)
            if owner and owner is not column and _may_own(layout, owner, kind) and _fits(column, kind):
                is_long_value = not layout.is_wide and layout.has_role(owner, "value")
                layout.assign(
                    column, _flag_kind(column) if kind == "flags" else kind, "" if is_long_value else owner.name
                )
                break


def find_units(layout: Layout) -> None:
    """Columns of units, in any language. In a wide table each needs a column of values to belong to."""
    named = [column for column in layout.free if column.key in ROLES["unit"] and not column.is_numeric]
    order, values = list(layout.columns.values()), layout.having("value")
    for depth in layout.having("depth"):
        for after in order[order.index(depth) + 1 :][:1]:
            if after.name not in layout.roles and after.only("length"):
                layout.assign(after, "unit", depth.name)
    found = [column for column in layout.free if column in named or (not column.is_numeric and column.units)]
    found = [column for column in found if not column.is_named("aside") or column in named]
    if not found or not values:
        return
    if len(values) == 1:
        start = order.index(values[0])
        found.sort(
            key=lambda each: (
                each not in named,
                set(each.units) == {"length"},
                -len(each.units),
                abs(order.index(each) - start),
            )
        )
        if not layout.beside(values[0], "unit"):
            layout.assign(found[0], "unit", values[0].name * layout.is_wide)
    elif not _by_position(layout, found, "unit") and any(not column.series.unit for column in values):
        raise layout.undecided(
            found[0],
            "holds units, but does not say for which values",
            {f"unit of {values[0].name}": "they are that column's", "unit": "they hold for the whole row"},
        )


def find_flags(layout: Layout) -> None:
    """Columns of signs and quality flags that are not named after their values."""
    values = layout.having("value")
    found = [column for column in layout.free if not column.is_known and _holds_flags(layout, column)]
    found += [column for column in values if column.name not in layout.told and _is_numbered_flags(column)]
    values = [column for column in values if column not in found] if found else values
    for column in found:
        layout.assign(column, _flag_kind(column) if len(values) == 1 else "quality")
    if len(values) > 1 and not _by_position(layout, [each for each in found if _flag_kind(each) == "sign"], "sign"):
        _refuse_loose_signs(layout, values)


def _stems(column: Column) -> list[tuple[str, str]]:
    """Each role that an end of the name suggests, with the rest of the name."""
    label = re.sub(r"^r(?=\d{5}$)", "remark p", column.label)  # a USGS remark
    label = re.sub(r"^flag(?=\w)", "flag ", re.sub(r"(?<=\w)flag$", " flag", label))
    if column.series.unit == "°F":
        return []
    labels = dict.fromkeys([" ".join(words(re.sub(r" #\d+$", "", column.name))), label])
    found = ((kind, form.fullmatch(each)) for kind, forms in _AFFIXES.items() for form in forms for each in labels)
    return [(kind, parts["stem"]) for kind, parts in found if parts]


def _alike(stem: str, companion: Column, owners: list[Column]) -> Column | None:
    """The one column that a stem means, as `Nitrate` means `NO3-N`, or that it shortens."""
    indicator, key = interpret(stem).indicator, stem.replace(" ", "")
    found = [column for column in owners if indicator and column.series.indicator == indicator]
    found = found or [column for column in owners if len(key) > 3 and column.is_known and column.key.startswith(key)]
    found = [column for column in found if column is not companion]
    return found[0] if len(found) == 1 else None


def _may_own(layout: Layout, owner: Column, kind: str) -> bool:
    if owner.name in layout.roles:
        return layout.has_role(owner, "value", "depth")
    return layout.is_wide and (owner.is_known or owner.is_numeric or owner.is_empty or kind == "unit")


def _fits(column: Column, kind: str) -> bool:
    if kind != "flags" or not column.is_numeric:
        return kind == "flags" or column.is_numeric == (kind == "limit")
    return 0 < len(column.distinct) <= _MOST_NUMBERED_FLAGS and all(re.fullmatch(r"-?\d+", x) for x in column.distinct)


def _is_numbered_flags(column: Column) -> bool:
    return not column.is_known and column.is_named("flags") and _fits(column, "flags")


def _holds_flags(layout: Layout, column: Column) -> bool:
    if column.name in layout.instructions.flags or (not layout.is_wide and _holds_bounds(column)):
        return True
    if column.is_named("flags") or len(schemes_for(column.name)) > 1:
        return not column.is_named("aside") and _fits(column, "flags")
    if column.is_numeric or schemes_for(column.name, "samples") or column.is_named("aside"):
        return False
    texts = column.distinct
    if any((is_bound(text) and text != "nd") or CELLS["rejected"].fullmatch(text) for text in texts):
        return True
    # Not North Dakota among the states, nor a substance that was never found.
    return column.only("sign") and column.texts.categories.size > len(texts) and not column.is_named("label")


def _holds_bounds(column: Column) -> bool:
    """Whether this is the result again as text, which alone may hold `<0.02`."""
    if not column.is_numeric or column.is_named("aside") or not isinstance(column.cells.dtype, pd.StringDtype):
        return False
    return (column.is_named("value") or column.mostly("[<>]")) and bool(column.cells.str.match(r"\s*[<>]").any())


def _flag_kind(column: Column) -> str:
    has_signs = _holds_bounds(column) if column.is_numeric else any(map(is_bound, column.distinct))
    return "sign" if has_signs else "quality"


def _by_position(layout: Layout, companions: list[Column], kind: str) -> bool:
    """Give each its neighbour, if all stand on the same side of a column of values, and only on that side."""
    order, values = [None, *layout.columns.values(), None], layout.having("value")
    sides = [[order[order.index(column) + step] for column in companions] for step in (-1, 1)]
    owners = [side for side in sides if all(each in values for each in side)]
    if len(companions) < 2 or len(owners) != 1:
        return False
    for column, owner in zip(companions, owners[0], strict=True):
        layout.assign(column, kind, owner.name if owner else "")
    return True


def _refuse_loose_signs(layout: Layout, values: list[Column]) -> None:
    """Leaving out a column of `<` would pass detection limits off as measurements."""
    for column in layout.having("quality"):
        if layout.roles[column.name].of or _flag_kind(column) != "sign":
            continue
        if not column.is_named("flags") and not any(text[0] in "<>≤≥" for text in column.distinct):
            layout.assign(column, "ignored", why="non-detects alone, without a limit")
            continue
        rows = column.texts.isin([text for text in column.texts.categories if is_bound(text)])
        raise layout.undecided(
            column,
            "holds < or >, but does not say for which values",
            {f"sign of {values[0].name}": "they are that column's", "sign": "they hold for the whole row"},
            int(rows.argmax()),
        )

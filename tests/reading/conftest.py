import pytest

from wqjax.reading import read_observations


@pytest.fixture
def observe(tmp_path):
    """Save text as a file and read it."""

    def save_and_read(text, name="readings.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_observations(tmp_path / name, **options)

    return save_and_read


@pytest.fixture
def cells(observe):
    """The chosen columns of the tidy table of some text, as a list of rows."""

    def chosen(text, columns, **options):
        table = observe(text, **options).table
        table = table.assign(time=table["time"].dt.strftime("%Y-%m-%d %H:%M:%S").str.removesuffix(":00"))
        names = columns.split()
        return table[names[0]].tolist() if len(names) == 1 else list(table[names].itertuples(index=False, name=None))

    return chosen

"""The failure that users are meant to see."""


class InputError(ValueError):
    """Data, settings or a folder that wqjax cannot use. The message names the place and the cure."""

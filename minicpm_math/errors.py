"""Every failure that a user can act on. The message names the cause and the next step."""


class MiniCPMMathError(Exception):
    """The run failed or is incomplete."""

    exit_status = 1


class InputError(MiniCPMMathError):
    """A flag, file, profile or problem cannot be used as given."""

    exit_status = 2


class ServerError(MiniCPMMathError):
    """A model server cannot be reached, started or used."""


class DownloadError(MiniCPMMathError):
    """A model, server or problem set cannot be fetched."""


class StorageError(MiniCPMMathError):
    """A run folder is damaged, in use, or cannot be written."""

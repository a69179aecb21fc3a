"""What a user can fix. Any other exception is a bug and keeps its traceback."""


class HazewatchError(Exception):
    """One line that names the file, the cause and the remedy."""

    exit_code = 1


class UsageError(HazewatchError):
    """An option or a settings file is wrong."""

    exit_code = 2


class BusyError(HazewatchError):
    """Another run holds the output folder."""

    exit_code = 75


class FrameError(HazewatchError):
    """One input file cannot be used; the others can."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def missing_extra(purpose: str, extra: str) -> HazewatchError:
    return HazewatchError(
        f"{purpose} needs the '{extra}' extra: run pip install \".[{extra}]\" in a hazewatch clone"
    )

"""The errors that neurohw raises on purpose, each with its command-line exit status."""


class NeurohwError(Exception):
    """A failure whose message is meant for the user."""

    exit_status = 1


class InputError(NeurohwError, ValueError):
    """A file, an option or an argument is wrong."""

    exit_status = 2


class MissingToolError(NeurohwError):
    """A program or an optional package is not installed."""

    exit_status = 2


class CheckError(NeurohwError):
    """The input was good, but a check failed or the design does not fit. `size_needed` is a size that would do."""

    def __init__(self, message: str = "", *, size_needed: float | None = None) -> None:
        super().__init__(message)
        self.size_needed = size_needed


class BudgetError(CheckError):
    """No integer netlist was found that meets the budget."""

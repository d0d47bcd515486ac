"""The one error type for everything that a user can put right."""


class IamError(Exception):
    """Bad input or a hostile environment. The message is one line: the cause, then what to do."""


def check_range(option: str, value: float | None, limits: tuple[float, float]) -> None:
    """An option that was left out passes; NaN does not."""
    if value is not None and not limits[0] <= value <= limits[1]:
        raise IamError(f"--{option.replace('_', '-')} is {value}; it must be from {limits[0]} to {limits[1]}.")

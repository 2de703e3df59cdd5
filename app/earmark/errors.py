"""What can go wrong without being a bug."""

from collections.abc import Callable


class EarmarkError(Exception):
    """Something that the user can put right. The message names the cause and the way out."""


class Cancelled(Exception):
    """The user stopped a job. A progress callback raises it to end the job that called it."""


def ticker(stop: Callable[[], bool]) -> Callable[[], None]:
    """What a long job calls now and then, so that it ends once it is told to stop."""

    def tick() -> None:
        if stop():
            raise Cancelled

    return tick

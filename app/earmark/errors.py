"""What can go wrong without being a bug."""


class EarmarkError(Exception):
    """Something that the user can put right. The message names the cause and the way out."""


class Cancelled(Exception):
    """The user stopped a job. A progress callback raises it to end the job that called it."""

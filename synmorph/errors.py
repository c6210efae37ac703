"""Errors whose message is written for the user: the command prints them without a traceback."""


class SynmorphError(Exception):
    """Bad input or a bad environment. The message names the cause and, where there is one, the remedy."""


class FailureToAcquire(SynmorphError):
    """An image gives no usable face (ISO/IEC 19795-1). Batch jobs count these and go on."""

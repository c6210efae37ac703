"""Connect to object storage, upload to it, and wait while it is busy."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import pyarrow as pa
import tenacity
from pyarrow import fs

from synmorph.runtime.progress import say

R = TypeVar("R")

PATIENCE_S = 600  # S3 takes minutes to adapt to a new request rate
LONGEST_PAUSE_S = 30
UPLOAD_SLICE_BYTES = 64 << 20  # Arrow copies what it has yet to send, so this bounds an upload's memory

# Arrow raises OSError for every failure, and gives the cause only in its message.
_BUSY = re.compile(
    r"AWS Error (SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|UNKNOWN \(HTTP status (429|5\d\d)\))"
)
_UNREACHABLE = "AWS Error NETWORK_CONNECTION"
_ACCOUNT = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")


class Client:
    """An Arrow file system whose requests are repeated while the server is busy."""

    def __init__(self, files: fs.FileSystem) -> None:
        self.files = files
        self._has_answered = False

    def patiently(self, request: Callable[..., R], *arguments: Any) -> R:
        """Return `request(self.files, *arguments)`. Arrow's own retries give up after a few seconds."""
        result = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_pass),
            wait=tenacity.wait_random_exponential(max=LONGEST_PAUSE_S),
            stop=tenacity.stop_after_delay(PATIENCE_S),
            before_sleep=_announce_first_retry,
            reraise=True,
        )(request, self.files, *arguments)
        self._has_answered = True
        return result

    def _may_pass(self, error: BaseException) -> bool:
        # A server that has never answered is more likely a wrong address than an outage.
        outage = self._has_answered and _UNREACHABLE in str(error)
        return isinstance(error, OSError) and (outage or bool(_BUSY.search(str(error))))


def connect(address: str) -> tuple[Client, str]:
    """Return the client for an address, and the address's path in it. A process has one client for each S3 bucket."""
    address, mark, options = address.partition("?")
    scheme, _, path = unquote(address).partition("://")
    if scheme == "s3":
        bucket = quote(path.partition("/")[0])
        return _s3_client(bucket, options, os.getpid(), *map(os.environ.get, _ACCOUNT)), path
    client, path = _other_client(quote(unquote(address), safe=":/@[]") + mark + options, os.getpid())
    return client, path


def upload(files: fs.FileSystem, path: str, data: bytes | pa.Buffer) -> None:
    """Store an object whole or not at all. On S3, one of under 10 MB takes one request."""
    if threading.current_thread() is threading.main_thread():
        # Arrow commits an interrupted stream as it stands, and Ctrl-C reaches only the main thread.
        with ThreadPoolExecutor(1) as other_thread:
            other_thread.submit(upload, files, path, data).result()
        return
    with files.open_output_stream(path, compression=None) as stream:
        for start in range(0, len(data), UPLOAD_SLICE_BYTES):
            if start:
                stream.flush()
            stream.write(memoryview(data)[start : start + UPLOAD_SLICE_BYTES])


@cache
def _s3_client(bucket: str, options: str, *_process_and_account: object) -> Client:
    """The last arguments only key the cache: a forked process or another account needs its own connections."""
    # Without a delayed open, Arrow makes every write a multipart upload of three requests.
    query = "&".join(filter(None, ["allow_delayed_open=true", options]))
    return Client(fs.FileSystem.from_uri(f"s3://{bucket}?{query}")[0])


@cache
def _other_client(address: str, _process: int) -> tuple[Client, str]:
    files, path = fs.FileSystem.from_uri(address)
    return Client(files), path


def _announce_first_retry(state: tenacity.RetryCallState) -> None:
    if state.attempt_number == 1:
        say(f"The storage is busy or out of reach. Trying again for up to {PATIENCE_S // 60} minutes.")

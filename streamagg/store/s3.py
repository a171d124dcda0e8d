"""What is particular to S3: short timeouts, and errors that name their cure."""

import re
from typing import Any

import fsspec
from fsspec.exceptions import FSTimeoutError

from streamagg.store.errors import StoreError

SCHEMES = ("s3", "s3a")
SILENCE_SECONDS = 5.0
_ATTEMPTS = 2
_SLOWEST_UPLOAD = 100_000  # bytes a second, of one among several at once

_KEYS = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
_SILENT = "the server does not answer; check that it runs, and AWS_ENDPOINT_URL"
_DIAGNOSES = {  # by S3's error code, or else by the error's class
    "NoSuchBucket": "the bucket does not exist; create it, or correct --store",
    "InvalidAccessKeyId": f"the server does not know the access key; {_KEYS}",
    "SignatureDoesNotMatch": f"the secret key is wrong; {_KEYS}",
    "AccessDenied": f"access is denied; {_KEYS}, and that they may list, read, write and delete",
    "NoCredentialsError": "there are no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    "EndpointConnectionError": _SILENT,
    "ConnectTimeoutError": _SILENT,
    "ReadTimeoutError": _SILENT,
    FSTimeoutError.__name__: _SILENT,
}


def connect(url: str) -> tuple[Any, str]:
    """The file system and the path in it. Sends no request."""
    if re.match(r"\w+://([^/]*:.*|[^/]*)@", url):
        raise StoreError(
            "the store's URL must hold no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if not re.match(r"\w+://[^/]", url):
        raise StoreError(f"the store {url} names no bucket; write s3://BUCKET or s3://BUCKET/PATH")
    timeouts = {
        "connect_timeout": SILENCE_SECONDS,
        "read_timeout": SILENCE_SECONDS,
        "retries": {"mode": "standard", "total_max_attempts": _ATTEMPTS},
    }
    try:
        fs, root = fsspec.core.url_to_fs(
            url,
            config_kwargs=timeouts | fsspec.config.conf.get("s3", {}).get("config_kwargs", {}),
            # Otherwise a read starts with a HEAD, whose 404 cannot tell a bucket from a file.
            max_concurrency=1,
            skip_instance_cache=True,
            use_listings_cache=False,
        )
    except ImportError:
        raise StoreError(f"the store {url} needs s3fs: pip install s3fs") from None
    fs.retries = 1  # its own attempts would multiply botocore's
    return fs, root


def upload_seconds(size: int) -> float:
    """A limit on a whole upload: the read timeout starts only once the request has been sent."""
    return _ATTEMPTS * SILENCE_SECONDS + size / _SLOWEST_UPLOAD


def diagnose(error: BaseException) -> str | None:
    """The cause and its cure, if the error is a common one."""
    response = getattr(error.__cause__, "response", None)
    code = response.get("Error", {}).get("Code") if isinstance(response, dict) else None
    return _DIAGNOSES.get(code or type(error).__name__)

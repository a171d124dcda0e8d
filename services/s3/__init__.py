"""An S3 server on this machine's loopback, for development and tests. Needs SeaweedFS's `weed`."""

from services.s3.server import LocalS3, S3Error

__all__ = ["LocalS3", "S3Error"]

"""Names for content."""

import hashlib

DIGEST_LENGTH = 32


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:DIGEST_LENGTH]

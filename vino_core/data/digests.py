"""Names for content."""

import hashlib


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]

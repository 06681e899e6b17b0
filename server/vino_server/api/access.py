"""Who is asking, and whether they may."""

import base64
import hmac
import ipaddress
import re
from contextlib import suppress

from starlette.datastructures import Headers

from vino_server.messages.problems import Problem
from vino_server.settings import LOCAL_USER, Settings


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host == "localhost"


def check_origin(headers: Headers, settings: Settings) -> None:
    """With no keys, these two checks are all that keeps a web page in the user's browser away from their banks."""
    if settings.users_by_key:
        return
    host, origin = headers.get("host", "").lower(), headers.get("origin")
    name = _without_port(host)
    if not is_loopback(name) and name not in settings.allowed_hosts:
        raise Problem(403, "the Host header names another machine; add it to VINO_ALLOWED_HOSTS, or set VINO_API_KEYS")
    source = (origin or "").lower().partition("://")[2]
    if origin is not None and source != host and _without_port(source) not in settings.allowed_hosts:
        raise Problem(403, "the Origin header names another site; add it to VINO_ALLOWED_HOSTS, or set VINO_API_KEYS")


def identify(headers: Headers, settings: Settings, allow_basic: bool) -> str:
    """The user's name. In HTTP Basic, which is all that Label Studio speaks, the password is the key."""
    if not settings.users_by_key:
        return LOCAL_USER
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    given = credentials.strip().encode() if scheme.lower() == "bearer" else b""
    if scheme.lower() == "basic" and allow_basic:
        with suppress(ValueError):
            given = base64.b64decode(credentials).partition(b":")[2]
    users = [user for key, user in settings.users_by_key.items() if hmac.compare_digest(key.encode(), given)]
    if not users:
        raise Problem(401, "the API key is missing or wrong; send the header Authorization: Bearer <key>")
    return users[0]


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)

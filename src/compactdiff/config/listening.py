"""Where a server listens and whom it answers: what `serve` and the proxy share."""

import errno
import secrets
import socket
from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from compactdiff.context.errors import InputError

LOOPBACK_NAMES = frozenset({"localhost", "127.0.0.1", "::1"})
_SHORTEST_TOKEN = 16


def choose_token(bound: str, given: str | None) -> str | None:
    """The user's own on any address; otherwise a new one, unless only this machine can connect."""
    if given and not (len(given.strip()) >= _SHORTEST_TOKEN and given.isascii()):
        raise InputError(f"COMPACTDIFF_TOKEN is too weak; give {_SHORTEST_TOKEN} ASCII characters or more")
    return given or (None if ip_address(bound).is_loopback else secrets.token_urlsafe(24))


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:  # A name that cannot be encoded gives the second.
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"port {port} is in use; choose another with --port, or 0 for any") from None
        raise InputError(f"cannot listen on {host} port {port} ({error}); check --host and --port") from None


def url_of(host: str, bound: str, port: int) -> str:
    name = socket.gethostname() if ip_address(bound).is_unspecified else host
    return f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"


def host_name(host: str) -> str | None:
    try:
        address = urlsplit(f"//{host}")
    except ValueError:
        return None
    return address.hostname if address.netloc == host and "@" not in host else None


def is_other_origin(origin: str | None, host: str) -> bool:
    return origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}")


def is_same(given: str, expected: str) -> bool:
    """In constant time, whatever their lengths."""
    return compare_digest(digest(given), digest(expected))


def digest(text: str) -> bytes:
    return sha256(text.encode(errors="surrogatepass")).digest()

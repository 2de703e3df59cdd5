"""Where the server listens, and whom it answers."""

import errno
import hmac
import ipaddress
import os
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field

from earmark.errors import EarmarkError
from earmark.server.errors import ApiError

LOOPBACK = "127.0.0.1"
_AUTHORITY = re.compile(r"(?:\[(?P<six>[^]]+)\]|(?P<name>[^:]+))(?::\d*)?")


@dataclass(frozen=True)
class Access:
    """Port 0 stands for any that is free."""

    host: str
    port: int
    key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.key and not _is_loopback(self.host):
            raise EarmarkError(
                f"Other computers could reach {self.host}, so it needs a key. "
                "Give one with --api-key, or leave out --host."
            )

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
            number = getattr(error, "errno", None)
            if number == errno.EADDRINUSE:
                raise EarmarkError(
                    f"Port {self.port} is in use by another program. Choose another port."
                ) from error
            cause = os.strerror(number) if number and number > 0 else "There is no such address"
            raise EarmarkError(
                f"Cannot listen on {self.host}, port {self.port}: {cause}."
            ) from error

    def url(self, port: int) -> str:
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"

    def check_origin(self, headers: Mapping[str, str]) -> None:
        """A web page can send to this computer, under its own name too once its DNS is rebound."""
        authority = headers.get("host", "")
        found = _AUTHORITY.fullmatch(authority)
        # On a network the server goes by names that it cannot know, and the key guards it.
        if _is_loopback(self.host) and not (found and _is_loopback(found["six"] or found["name"])):
            message = "The Host header must name this computer: localhost or 127.0.0.1."
            raise ApiError(403, "host_not_allowed", message)
        if headers.get("origin") not in (None, f"http://{authority}"):
            message = "Requests from web pages are refused, and this one has an Origin header."
            raise ApiError(403, "origin_not_allowed", message)

    def check_key(self, headers: Mapping[str, str]) -> None:
        if self.key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.strip().encode(), self.key.encode())
            if not right or scheme.lower() != "bearer":
                message = "The key is missing or wrong. Send it as `Authorization: Bearer KEY`."
                raise ApiError(401, "invalid_api_key", message)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

"""An HTTP POST of one JSON object per event."""

import base64
import json
from contextlib import closing
from http import HTTPStatus
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

from protolab.common.errors import OutputError
from protolab.outputs.base import Output, Trigger, format_endpoint

_DEFAULT_PORTS = {"http": 80, "https": 443}
_TIMEOUT_SECONDS = 3.0
_MAX_REDIRECT_COUNT = 3
_REPEATING_REDIRECTS = (301, 302, 307, 308)  # 303 means that the request was processed.


def parse_webhook_url(url: str) -> SplitResult:
    """Raise `OutputError` unless `url` is http(s). The message omits it, as it may be secret."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise OutputError(
        "The webhook URL must be http:// or https://, a host and optionally a port from 1 to "
        "65535, such as http://127.0.0.1:8123/api/webhook/door."
    )


def get_webhook_endpoint(url: str) -> tuple[str, int]:
    """Return the host and port: the only parts of `url` that are safe to show or store."""
    parts = parse_webhook_url(url)
    return parts.hostname or "", parts.port or _DEFAULT_PORTS[parts.scheme]


class WebhookOutput(Output):
    """Posts `{"label", "confidence", "time"}` directly to `url`, never through a proxy.

    Authenticates with `bearer_token`, or else with a user name and password in `url`. A redirect
    is followed only within the same origin, or from http to https on the same host.
    """

    def __init__(
        self, url: str, bearer_token: str = "", timeout_seconds: float = _TIMEOUT_SECONDS
    ) -> None:
        parts = parse_webhook_url(url)
        self._url, self._timeout_seconds = parts.geturl(), timeout_seconds
        self._description = f"The webhook at {format_endpoint(*get_webhook_endpoint(url))}"
        self._headers = {"Content-Type": "application/json", "User-Agent": "ProtoLab"}
        if bearer_token := bearer_token.strip():
            if not (bearer_token.isascii() and bearer_token.isprintable()):
                raise OutputError("The webhook token must hold only printable ASCII characters.")
            self._headers["Authorization"] = f"Bearer {bearer_token}"
        elif parts.username is not None:
            credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            encoded_credentials = base64.b64encode(credentials.encode()).decode()
            self._headers["Authorization"] = f"Basic {encoded_credentials}"

    def send_event_start(self, trigger: Trigger) -> bool:
        body, url = json.dumps(trigger.to_message()).encode(), self._url
        for _ in range(_MAX_REDIRECT_COUNT + 1):
            status, location = self._post_json(url, body)
            if 200 <= status < 300 or status == HTTPStatus.SEE_OTHER:
                return True
            if status not in _REPEATING_REDIRECTS or not location:
                raise OutputError(f"{self._description} answered with HTTP status {status}.")
            if (redirect_url := _resolve_redirect(url, location)) is None:
                raise OutputError(
                    f"{self._description} redirects to another server, so the event was not sent "
                    "there. Use the final URL."
                )
            url = redirect_url
        raise OutputError(f"{self._description} redirects more than {_MAX_REDIRECT_COUNT} times.")

    def _post_json(self, url: str, body: bytes) -> tuple[int, str | None]:
        """Return the status and the Location header. The response body is not read."""
        from http.client import HTTPConnection, HTTPException, HTTPSConnection  # Imports ssl

        parts = urlsplit(url)
        connection_type = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        try:
            host, port = get_webhook_endpoint(url)
            with closing(connection_type(host, port, timeout=self._timeout_seconds)) as connection:
                connection.request("POST", quote(target, "%/?:@!$&'()*+,;="), body, self._headers)
                with connection.getresponse() as response:
                    return response.status, response.getheader("Location")
        except OSError as error:
            reason = error.strerror or error
            raise OutputError(f"{self._description} cannot be reached: {reason}.") from error
        except (HTTPException, UnicodeError) as error:
            raise OutputError(f"{self._description} is not a valid HTTP server.") from error


def _resolve_redirect(url: str, location: str) -> str | None:
    """Return the absolute URL, or `None` if the redirect must not be followed."""
    try:
        redirect_url = urljoin(url, location)
        old, new = ((urlsplit(u).scheme, *get_webhook_endpoint(u)) for u in (url, redirect_url))
    except OutputError, ValueError:
        return None
    host = old[1]
    is_upgrade = (old, new) == (("http", host, 80), ("https", host, 443))
    return redirect_url if new == old or is_upgrade else None

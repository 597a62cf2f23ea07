"""An HTTP service and its credentials, which no message ever shows."""

import re
import ssl
import time
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from pathlib import Path
from typing import Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from cloudvigil.core.durations import Duration
from cloudvigil.core.errors import CloudvigilError
from cloudvigil.core.settings import Settings

try:
    import httpx
except ImportError:
    raise CloudvigilError("Prometheus needs httpx: pip install 'cloudvigil[live]'") from None

_HEADER_NAME, _HEADER_VALUE = re.compile(r"[\w-]+", re.ASCII), re.compile(r"[!-~]+( +[!-~]+)*")
_SHORTEST_SECRET = 4
_LONGEST_PAUSE = 300
"""In seconds. A service that asks for a longer pause is tried again after this one."""

ADDRESS_ALONE = BeforeValidator(lambda given: {"url": given} if isinstance(given, str) else given)
"""Lets a config give an endpoint by its address."""


class ServiceError(CloudvigilError):
    """A service cannot be reached, or refuses.

    If it answered, `status` is the answer's, and `retry_after` the seconds of pause it asked for.
    """

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Endpoint(Settings):
    """Where a service is, and how to be let in."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    url: SecretStr
    """With any path prefix, and `user:password@` for basic authentication."""
    password_file: Path | None = None
    """The password of the user in `url`."""
    token_file: Path | None = None
    """A bearer token. Both files are read for each request, so they can be rotated."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Sent with each request, such as a tenant's `X-Scope-OrgID`."""
    ca_file: Path | None = None
    """The certificates to trust, in place of the usual ones."""
    timeout: Duration = Field(default=30, gt=0)
    """For one request."""

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        try:
            url = httpx.URL(self.url.get_secret_value())
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        # An unescaped / or # in a password would make part of it the host's name.
        if url.scheme not in ("http", "https") or not url.host or "@" in url.path + url.fragment:
            raise ValueError(
                "url must be like http://localhost:9090, with any password percent-encoded"
            )
        if self.token_file and url.userinfo:
            raise ValueError("give a user in url or a token_file, not both")
        if self.password_file and not url.username:
            raise ValueError("password_file needs a user, as in https://user@host")
        for name, value in self.headers.items():
            text = value.get_secret_value()
            if not (_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(text)):
                raise ValueError("a header needs a plain name and one line of ASCII as its value")
        return self

    @classmethod
    def _describe(cls, problem: Mapping[str, Any]) -> str:
        return super()._describe({**problem, "input": ""}).removesuffix(", not ''")

    @property
    def address(self) -> str:
        """The URL without credentials, to be shown."""
        url = httpx.URL(self.url.get_secret_value())
        return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")

    def relative_to(self, folder: Path) -> Self:
        """With its files found from `folder`."""
        return self.model_copy(
            update={name: folder / path for name, path in self if isinstance(path, Path)}
        )


class Connection:
    """Posts to one endpoint. Redirects are not followed, so credentials go nowhere else.

    After an answer with `Retry-After`, posts fail with that answer, unsent, until the time is up.
    """

    def __init__(self, service: str, endpoint: Endpoint) -> None:
        self.name, self._endpoint = f"{service} at {endpoint.address}", endpoint
        self._url = httpx.URL(endpoint.url.get_secret_value())
        self._secrets: list[str] = []
        self._refusal, self._paused_until = ServiceError(""), 0.0
        try:
            trusted = endpoint.ca_file and ssl.create_default_context(cafile=endpoint.ca_file)
        except OSError as error:
            raise ServiceError(f"cannot use the CA file {endpoint.ca_file}: {error}") from None
        self._headers()
        self._client = httpx.Client(verify=trusted or _usual_trust(), timeout=endpoint.timeout)

    def close(self) -> None:
        """Hang up."""
        self._client.close()

    def post(self, path: str, **content: Any) -> httpx.Response:
        """The service's answer, if it is a success."""
        if time.monotonic() < self._paused_until:
            raise self._refusal.with_traceback(None)
        address, headers = self._endpoint.address + path, self._headers()
        try:
            answer = self._client.post(address, params=self._url.params, headers=headers, **content)
        except httpx.HTTPError as error:
            cause = self.shown(str(error) or type(error).__name__)
            raise ServiceError(f"cannot reach {self.name}: {cause}") from None
        if answer.is_success:
            return answer
        try:
            cause = answer.json()["error"]
        except (ValueError, KeyError, TypeError):
            cause = re.sub(r"<[^<>]*>", " ", answer.text) or answer.reason_phrase
        status, pause = answer.status_code, _retry_after(answer)
        message = f"{self.name} answered {status}: {self.shown(str(cause))}"
        message += f" (it asks for a pause of {pause:,.0f} s)" if pause else ""
        self._refusal = ServiceError(message, status, pause)
        self._paused_until = time.monotonic() + min(pause, _LONGEST_PAUSE)
        raise self._refusal

    def shown(self, text: str) -> str:
        """A service's words as one short line, without any credential that it may have echoed."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else text
        return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).strip()[:300]

    def _headers(self) -> dict[str, str]:
        endpoint, url = self._endpoint, self._url
        headers = {name: value.get_secret_value() for name, value in endpoint.headers.items()}
        password = _secret_in(endpoint.password_file) if endpoint.password_file else url.password
        if endpoint.token_file:
            headers["Authorization"] = f"Bearer {_secret_in(endpoint.token_file)}"
        elif url.userinfo:
            pair = b64encode(f"{url.username}:{password}".encode()).decode()
            headers["Authorization"] = f"Basic {pair}"
        words = [value.split()[-1] for value in headers.values()]
        self._secrets = [password, *headers.values(), *words, *url.params.values()]
        return headers


def _retry_after(answer: httpx.Response) -> float:
    """The seconds in the header, which may also be a date (RFC 9110, section 10.2.3)."""
    text = answer.headers.get("Retry-After", "")
    if text.isdecimal():
        return float(text)
    with suppress(OverflowError, ValueError):
        if date := parsedate_tz(text):
            return max(mktime_tz(date) - time.time(), 0)
    return 0


@cache
def _usual_trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _secret_in(file: Path) -> str:
    try:
        secret = file.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise ServiceError(f"cannot read {file}: {error.strerror}") from None
    if not _HEADER_VALUE.fullmatch(secret):
        raise ServiceError(f"{file} should hold one line of ASCII")
    return secret

"""OAuth tokens for Kafka: from a file that something else renews, or by client credentials."""

import base64
import http.client
import json
import re
import ssl
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import quote_plus, urlencode, urlsplit

from kafka.net.sasl.oauth import AbstractTokenProvider
from pydantic import SecretStr

from streamagg.contract.errors import InputError
from streamagg.log.loopback import is_loopback
from streamagg.log.protocol import LogError, SetupError

FETCH_SECONDS = 5.0
DEFAULT_LIFE_SECONDS = 60.0  # for a token whose issuer does not say
RENEW_AT = 0.8  # of a token's life: before the client logs in again, at 0.85 or later
_TOKEN = re.compile(r"[!-~]+")
_REFUSALS = (  # RFC 6749, section 5.2
    *("invalid_request", "invalid_client", "invalid_grant", "invalid_scope"),
    *("unauthorized_client", "unsupported_grant_type"),
)


def check_token_url(url: SecretStr) -> None:
    try:
        parts = urlsplit(url.get_secret_value())
        fine = parts.hostname and parts.username is None and parts.port != 0
        fine = fine and bool(_TOKEN.fullmatch(url.get_secret_value()))
        if fine and (parts.scheme == "https" or (parts.scheme == "http" and _is_local(url))):
            return
    except ValueError:
        pass
    raise InputError(
        "STREAMAGG_KAFKA_OAUTH_TOKEN_URL must be an https:// address with no credentials in it. "
        "Only loopback may use http://, which would send the client secret in the clear."
    )


def _is_local(url: SecretStr) -> bool:
    return is_loopback(urlsplit(url.get_secret_value()).hostname or "")


class FileTokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._path = path

    def token(self) -> str:
        try:
            token = self._path.read_text(errors="replace").strip()
        except OSError as error:
            raise LogError(f"Cannot read the OAuth token: {error}") from None
        if not _TOKEN.fullmatch(token):  # perhaps only while it is being rewritten
            raise LogError(f"{self._path} must hold an OAuth token, and nothing else.")
        return token


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the client secret along."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class FetchedTokens(AbstractTokenProvider):  # type: ignore[misc]
    """Shared by all clients of a log, so that they share one token."""

    def __init__(
        self,
        url: SecretStr,
        client: tuple[str, SecretStr],
        scope: str | None,
        trust: ssl.SSLContext,
    ) -> None:
        self._url, self._client, self._scope = url, client, scope
        self._name = f"The OAuth token endpoint at {urlsplit(url.get_secret_value()).netloc}"
        self._opener = urllib.request.build_opener(
            _NoRedirects,
            urllib.request.HTTPSHandler(context=trust),
            urllib.request.ProxyHandler({} if _is_local(url) else None),
        )
        self._lock = threading.Lock()
        self._token = SecretStr("")
        self._renew_at = self._expires_at = 0.0

    def token(self) -> str:
        with self._lock:
            if (now := time.monotonic()) >= self._renew_at:
                try:
                    self._token, life = self._fetch()
                    self._renew_at, self._expires_at = now + RENEW_AT * life, now + life
                except LogError:
                    if time.monotonic() >= self._expires_at:
                        raise
                    self._renew_at = min(time.monotonic() + FETCH_SECONDS, self._expires_at)
            return self._token.get_secret_value()

    def _fetch(self) -> tuple[SecretStr, float]:
        """No error quotes the reply, which may hold a token or echo the secret."""
        name, secret = self._client
        login = f"{quote_plus(name)}:{quote_plus(secret.get_secret_value())}"
        form = {"grant_type": "client_credentials"} | (
            {"scope": self._scope} if self._scope else {}
        )
        request = urllib.request.Request(
            self._url.get_secret_value(),
            urlencode(form).encode(),
            {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"},
        )
        try:
            try:
                with self._opener.open(request, timeout=FETCH_SECONDS) as response:
                    body = response.read(1 << 20)
            except urllib.error.HTTPError as error:
                with error:
                    raise self._refusal(error.code, error.read(1 << 16)) from None
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise SetupError(
                    f"{self._name} is not trusted: {cause.verify_message}. Check its address, "
                    "and add its authority's certificate to STREAMAGG_KAFKA_CA_FILE."
                ) from None
            cause = cause if isinstance(cause, OSError) else type(error).__name__
            raise LogError(f"{self._name} cannot be reached: {cause}") from None
        try:
            reply = json.loads(body)
            if _TOKEN.fullmatch(token := reply["access_token"]):
                return SecretStr(token), float(reply.get("expires_in") or DEFAULT_LIFE_SECONDS)
        except (ValueError, KeyError, TypeError):
            pass
        raise LogError(f"{self._name} sent no access_token: check STREAMAGG_KAFKA_OAUTH_TOKEN_URL.")

    def _refusal(self, status: int, body: bytes) -> LogError:
        code = next((f", {code}" for code in _REFUSALS if code.encode() in body), "")
        failure = f"{self._name} answered {status}{code}."
        if status in (400, 401, 403):
            return SetupError(
                f"{failure} Check the client id and secret in STREAMAGG_KAFKA_USERNAME and "
                "STREAMAGG_KAFKA_PASSWORD, and STREAMAGG_KAFKA_OAUTH_SCOPE."
            )
        return LogError(f"{failure} If that lasts, check STREAMAGG_KAFKA_OAUTH_TOKEN_URL.")

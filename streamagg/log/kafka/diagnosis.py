"""Tells why connections to a broker fail, where the client says only that it timed out."""

import socket
import ssl
import struct
from contextlib import ExitStack

from kafka import errors

from streamagg.log.kafka.patches.network import Address
from streamagg.log.kafka.security import Security, variable
from streamagg.log.protocol import SetupError

PROBE_SECONDS = 2.0
LASTING_FAILURES = 3  # how often every broker must refuse us before we give up
_KEPT_ERRORS = 9  # of each address
_HOST_MISMATCHES = (62, 64)  # OpenSSL's codes for a wrong name and a wrong IP address
_DATE_MISMATCHES = (9, 10)  # and for "not yet valid" and "expired"
_SASL_HANDSHAKE = struct.pack(">ihhihh", 12, 17, 1, 0, 0, 0)  # version 1, for no mechanism
_REPLY_BYTES = 4096
_REPLY_START = struct.Struct(">iih")  # its size, the request's id and an error code


class Failures:
    """The failed connections of one client. Its I/O thread adds them, and another judges them."""

    def __init__(self, security: Security, address_count: int) -> None:
        self._security = security
        self._address_count = address_count
        self._errors: dict[Address, list[BaseException]] = {}
        self._mismatches: dict[Address, str | None] = {}

    def add(self, address: Address, error: BaseException) -> None:
        seen = [*self._errors.get(address, ()), error]
        self._errors[address] = seen[-_KEPT_ERRORS:]

    def raise_if_lasting(self) -> None:
        """Raise `SetupError` once every address has turned us away for a reason that will stay."""
        verdicts = []
        for address in list(self._errors):
            if cause := self._lasting_cause(address):
                verdicts.append(f"Cannot use Kafka at {address}: {cause}")
        if len(verdicts) >= self._address_count:
            raise SetupError(verdicts[-1])

    def _lasting_cause(self, address: Address) -> str | None:
        causes = [refusal(error, self._security) for error in self._errors[address]]
        refusals = [cause for cause in causes if cause]
        if len(refusals) >= LASTING_FAILURES:
            return refusals[-1]
        if refusals or len(causes) < LASTING_FAILURES:
            return None
        if address not in self._mismatches:
            self._mismatches[address] = _mismatch(address, self._security)
        return self._mismatches[address]


def refusal(error: BaseException, security: Security) -> str | None:
    """The cause and the cure, if the failure is one that a restart or a cut cannot produce."""
    for cause in (error, error.__context__, *error.args[:1]):
        if isinstance(cause, ssl.SSLCertVerificationError):
            if cause.verify_code in _HOST_MISMATCHES:
                cure = "Use a host name that the certificate lists, or issue one for this name."
            elif cause.verify_code in _DATE_MISMATCHES:
                cure = "Renew it, or set this machine's clock."
            else:
                cure = f"Set {variable('ca_file')} to the certificate of its authority."
            return f"its certificate is not trusted ({cause.verify_message.rstrip('.')}). {cure}"
        if isinstance(cause, ssl.SSLError) and _wants_certificate(cause):
            return (
                f"it wants a client certificate that it trusts ({cause.reason}). "
                f"Set {variable('cert_file')} and {variable('key_file')} to one."
            )
    if isinstance(error, errors.UnsupportedSaslMechanismError):
        return (
            f"it does not offer {security.sasl_mechanism}. "
            f"Set {variable('sasl_mechanism')} to a mechanism that its listener has enabled."
        )
    # MSK also fails logins when it is only throttling them. The broker's words stay out of the
    # message, since they may quote a token.
    if isinstance(error, errors.SaslAuthenticationFailedError) and "Too many" not in str(error):
        return f"it refused the {security.sasl_mechanism} credentials. {_login_cure(security)}"
    return None


def _wants_certificate(error: ssl.SSLError) -> bool:
    reason = getattr(error, "reason", None) or ""
    return "ALERT" in reason and ("CERTIFICATE" in reason or "UNKNOWN_CA" in reason)


def _login_cure(security: Security) -> str:
    if security.sasl_mechanism == "AWS_MSK_IAM":
        return "Check AWS_DEFAULT_REGION, and that the AWS role has kafka-cluster:Connect."
    if security.sasl_mechanism == "OAUTHBEARER":
        return "Check the token's issuer, audience, scope and expiry against the broker's settings."
    cure = f"Check {variable('username')} and {variable('password')}."
    if security.password and security.password.get_secret_value().endswith("\n"):
        cure += " The password ends in a line break."
    return cure


def _mismatch(address: Address, security: Security) -> str | None:
    """The cause and the cure, if the port answers in another protocol than ours."""
    for tls in (security.tls, not security.tls):
        sasl = _asks_for_sasl(address, tls, security.sasl)
        if sasl is None:
            continue
        if tls == security.tls and sasl == security.sasl:
            return None
        transport = "SSL" if tls else "PLAINTEXT"
        spoken = f"SASL_{transport}" if sasl else transport
        return (
            f"that port speaks {spoken}, not {security.security_protocol}. "
            f"Set {variable('security_protocol')}={spoken}, or use another port."
        )
    return None


def _asks_for_sasl(address: Address, tls: bool, if_unknown: bool) -> bool | None:
    """Probe the port, sending no secret. None if it gives no Kafka answer."""
    try:
        with ExitStack() as stack:
            connection = stack.enter_context(socket.create_connection(address, PROBE_SECONDS))
            if tls:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.check_hostname = False
                context.verify_mode = ssl.CERT_NONE
                connection = stack.enter_context(context.wrap_socket(connection))
            connection.sendall(_SASL_HANDSHAKE)
            _, request_id, code = _REPLY_START.unpack_from(connection.recv(_REPLY_BYTES))
    except ssl.SSLError as error:  # mutual TLS turns us away before Kafka can answer
        return if_unknown if _wants_certificate(error) else None
    except (OSError, struct.error):
        return None
    answers = {errors.UnsupportedSaslMechanismError: True, errors.IllegalSaslStateError: False}
    return answers.get(errors.for_code(code)) if request_id == 0 else None

"""Tells why connections to a broker fail, where the client says only that it timed out."""

import socket
import ssl
import struct
from contextlib import ExitStack

from kafka import errors

from streamagg.log.kafka.security import Security, variable

PROBE_SECONDS = 2.0
_HOST_MISMATCHES = (62, 64)  # OpenSSL's codes for a wrong name and a wrong IP address
_VALIDITY = (9, 10)  # and for "not yet valid" and "expired"
_SASL_HANDSHAKE = struct.pack(">ihhihh", 12, 17, 1, 0, 0, 0)  # version 1, for no mechanism


def refusal(error: BaseException, security: Security) -> str | None:
    """The cause and the cure, if the failure is one that a restart or a cut cannot produce."""
    for cause in (error, error.__context__, *error.args[:1]):
        if isinstance(cause, ssl.SSLCertVerificationError):
            if cause.verify_code in _HOST_MISMATCHES:
                cure = "Use a host name that the certificate lists, or issue one for this name."
            elif cause.verify_code in _VALIDITY:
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


def mismatch(host: str, port: int, security: Security) -> str | None:
    """The cause and the cure, if the port answers in another protocol than ours."""
    for tls in (security.tls, not security.tls):
        sasl = _probe(host, port, tls, security.sasl)
        if sasl is None:
            continue
        if (tls, sasl) == (security.tls, security.sasl):
            return None
        spoken = ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT")
        return (
            f"that port speaks {spoken}, not {security.security_protocol}. "
            f"Set {variable('security_protocol')}={spoken}, or use another port."
        )
    return None


def _probe(host: str, port: int, tls: bool, guess: bool) -> bool | None:
    """Whether the port asks for SASL, or None if it gives no Kafka answer. Sends no secret."""
    try:
        with ExitStack() as stack:
            link = stack.enter_context(socket.create_connection((host, port), PROBE_SECONDS))
            if tls:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
                link = stack.enter_context(context.wrap_socket(link))
            link.sendall(_SASL_HANDSHAKE)
            _, correlation, code = struct.unpack(">iih", link.recv(4096)[:10])
    except ssl.SSLError as error:  # mutual TLS turns us away before Kafka can answer
        return guess if _wants_certificate(error) else None
    except (OSError, struct.error):
        return None
    answers = {errors.UnsupportedSaslMechanismError: True, errors.IllegalSaslStateError: False}
    return answers.get(errors.for_code(code)) if correlation == 0 else None

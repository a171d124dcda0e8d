"""A broker with a listener for each way to log in, and an issuer of OAuth tokens."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

import trustme
from cryptography.hazmat.primitives import serialization as pem
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)

from services.kafka import LocalKafka

PASSWORD = "open-sesame-7f3a"
KEY_PASSWORD = "turn-the-key-91bc"
CLIENT_SECRET = "client+secret: 55d0"
ODD_NAME = "unit=a,b"
LISTENERS = {"SASL": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT", "MUTUAL": "SSL", "MISNAMED": "SSL"}
_MODULES = "org.apache.kafka.common.security"


def _keystore(certificate, path, password=None):
    key = pem.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    lock = pem.BestAvailableEncryption(password.encode()) if password else pem.NoEncryption()
    text = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, lock)
    path.write_bytes(text + certificate.cert_chain_pems[0].bytes())
    return path


def certificates(folder):
    authority, stranger = trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    stranger.cert_pem.write_to_path(folder / "other-ca.pem")
    _keystore(authority.issue_cert("127.0.0.1"), folder / "broker.pem")
    _keystore(authority.issue_cert("kafka.invalid"), folder / "misnamed.pem")
    _keystore(stranger.issue_cert("client.invalid"), folder / "stranger.pem")
    client = authority.issue_cert("client.invalid", common_name="root")
    client.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    _keystore(client, folder / "key.pem", KEY_PASSWORD)


@contextmanager
def secured_broker(folder, more=None):
    """The account `root` may do anything. `app` and the odd name have only what is granted."""
    certificates(folder)
    plain = f'{_MODULES}.plain.PlainLoginModule required user_root="{PASSWORD}";'
    scram = f"{_MODULES}.scram.ScramLoginModule required;"
    oauth = f"{_MODULES}.oauthbearer.OAuthBearerLoginModule required"
    mechanisms = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER"
    settings = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root",
        "connection.failed.authentication.delay.ms": 0,
        "broker.heartbeat.interval.ms": 500,  # these two let it return soon after a kill
        "broker.session.timeout.ms": 4000,
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:.*CN=([a-z]+).*/$1/,DEFAULT",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.misnamed.ssl.keystore.location": folder / "misnamed.pem",
        "listener.name.clear.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.clear.plain.sasl.jaas.config": plain,
        "listener.name.sasl.sasl.enabled.mechanisms": mechanisms,
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasl.oauthbearer.sasl.jaas.config": (
            f'{oauth} unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 3_600_000,
    }
    with LocalKafka(settings=settings | (more or {}), listeners=LISTENERS) as cluster:
        with KafkaAdminClient(bootstrap_servers=cluster.bootstrap) as admin:
            for name, bits in [("app", 512), ("root", 512), ("root", 256), (ODD_NAME, 512)]:
                login = UserScramCredentialUpsertion(name, f"SCRAM_SHA_{bits}", PASSWORD)
                admin.alter_user_scram_credentials([login])
        cluster.folder = folder
        yield cluster


def grant(cluster, name, prefix, rights):
    """`rights` maps a kind of resource to the operations allowed on those under `prefix`."""
    wanted = [
        ACL(
            f"User:{name}",
            "*",
            ACLOperation[operation],
            ACLPermissionType.ALLOW,
            ResourcePattern(ResourceType[kind], prefix, ACLResourcePatternType.PREFIXED),
        )
        for kind, operations in rights.items()
        for operation in operations
    ]
    with KafkaAdminClient(bootstrap_servers=cluster.bootstrap) as admin:
        assert not admin.create_acls(wanted)["failed"]
    # Changes arrive in order, so the broker has these once it knows a later topic.
    with KafkaAdminClient(bootstrap_servers=cluster.bootstrap) as admin:
        admin.create_topics(
            {f"fence-{time.monotonic_ns()}": {"num_partitions": 1}}, wait_for_metadata=True
        )


def unsigned_token(life):
    """What Kafka's built-in validator takes, if no issuer is configured."""
    parts = ({"alg": "none"}, {"sub": "root", "exp": time.time() + life})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return b".".join([*encoded, b""]).decode()


class _Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        login = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
        server.forms.append(form)
        if server.fault:
            status, reply = server.fault
        elif [unquote_plus(part) for part in login.split(":")] == ["client", CLIENT_SECRET]:
            server.issued.append(unsigned_token(server.life))
            status, reply = 200, {"access_token": server.issued[-1], "expires_in": server.life}
        else:
            status, reply = 401, {"error": "invalid_client", "error_description": login}
        self.send_response(status)
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def token_issuer(keystore=None):
    """With a `keystore`, it speaks TLS."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Issuer) as server:
        if keystore:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(keystore)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        scheme = "https" if keystore else "http"
        server.url = f"{scheme}://127.0.0.1:{server.server_port}/token"
        server.life, server.fault, server.issued, server.forms = 600, None, [], []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

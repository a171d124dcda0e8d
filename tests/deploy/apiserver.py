"""A real kube-apiserver over a real etcd, on loopback. No pod runs."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager

import trustme

from tests.deploy.chart import NAMESPACE
from tests.deploy.processes import free_port, running
from tests.programs import need


class Cluster:
    def __init__(self, folder):
        # Nothing of the developer's own clusters, plugins or caches.
        self.env = {"PATH": os.defpath, "HOME": str(folder), "KUBECONFIG": str(folder / "config")}

    def kubectl(self, *arguments, text=None):
        command = [need("kubectl"), f"--namespace={NAMESPACE}", *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, env=self.env)

    def create(self, **fields):
        done = self.kubectl("create", "--filename=-", text=json.dumps(fields))
        assert done.returncode == 0, done.stderr

    def dry_run(self, manifest):
        strictly = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
        return self.kubectl("apply", *strictly, "--filename=-", text=manifest)

    def accept_kind(self, group, version, kind):
        """Register an operator's kind. The server then checks its metadata, but not its spec."""
        plural = f"{kind.lower()}s"
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": anything}}}
        self.create(
            apiVersion="apiextensions.k8s.io/v1",
            kind="CustomResourceDefinition",
            metadata={"name": f"{plural}.{group}"},
            spec={
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
            },
        )


@contextmanager
def cluster(folder):
    port, token = free_port(), secrets.token_hex(16)
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    _write_credentials(folder, port, token)
    etcd = [
        *(need("etcd"), f"--data-dir={folder}/etcd", f"--initial-cluster=default={peer}"),
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
    ]
    key = folder / "key.pem"
    apiserver = [
        *(need("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}"),
        *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"),
        *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *(f"--tls-cert-file={folder}/cert.pem", f"--tls-private-key-file={key}"),
        *(f"--token-auth-file={folder}/tokens.csv", "--authorization-mode=RBAC"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        "--service-account-issuer=test",
        # No controller runs, so nothing would take the claim's finalizer off again.
        "--disable-admission-plugins=StorageObjectInUseProtection",
    ]
    found = Cluster(folder)
    with running(etcd, folder / "etcd.log"), running(apiserver, folder / "api.log") as server:
        server.until(lambda: found.kubectl("get", "--raw=/readyz").returncode == 0)
        modes = {f"pod-security.kubernetes.io/{m}": "restricted" for m in ("enforce", "warn")}
        found.create(
            apiVersion="v1", kind="Namespace", metadata={"name": NAMESPACE, "labels": modes}
        )
        yield found


def _write_credentials(folder, port, token):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": f"{folder}/ca.pem"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "config").write_text(json.dumps(config))
    (folder / "config").chmod(0o600)

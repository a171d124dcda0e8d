"""Whether an address stays on this machine, where a secret may travel in the clear."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Names are not looked up: whoever owns one can point it anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"

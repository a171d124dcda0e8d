"""Runs some roles in one process, and answers its probes."""

from streamagg.roles.service.process import Service

__all__ = ["Service"]

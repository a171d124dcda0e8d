"""A query parameter that is ignored would send a request to the wrong campaign, unnoticed."""

from fastapi import Depends, Request

from streamagg.contract.errors import InputError


def query_fault(request: Request) -> str | None:
    known = [parameter.alias for parameter in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            return f"the parameter {name!r:.60} is not known; this route takes {', '.join(known)}"
        if len(request.query_params.getlist(name)) > 1:
            return f"the parameter {name} is given more than once"
    return None


async def _refuse_fault(request: Request) -> None:
    if fault := query_fault(request):
        raise InputError(fault)


STRICT = (Depends(_refuse_fault),)

"""Errors that become an HTTP status, and the JSON that carries their cause."""

from starlette.responses import JSONResponse

from streamagg.contract.errors import StreamaggError

_ADVICE = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Refusal(StreamaggError):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status

    def response(self) -> JSONResponse:
        cause = str(self).encode(errors="replace").decode()
        return JSONResponse({"error": cause}, self.status, _ADVICE.get(self.status))


def unknown(kind: str, name: str) -> Refusal:
    return Refusal(404, f"there is no {kind} {name!r:.200}")

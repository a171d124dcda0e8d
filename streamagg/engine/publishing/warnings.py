"""The summary's warnings: what a campaign's owner should act on. Each lasts while it is true."""

from decimal import ROUND_UP, Decimal

from streamagg.engine.campaign import Engine

_STEP = Decimal("0.01")


def warnings_of(engine: Engine) -> list[dict[str, str]]:
    messages = {"target_unreachable": _target_unreachable(engine)}
    return [{"code": code, "message": message} for code, message in messages.items() if message]


def _target_unreachable(engine: Engine) -> str | None:
    target = engine.settings.target_confidence
    highest = engine.estimator.highest_confidence
    if target < highest or target == 1:  # 1 is how an owner asks to stop no task early
        return None
    # Votes only approach the highest, so the number shown is the next one under it.
    ceiling = Decimal(str(highest)).quantize(_STEP, ROUND_UP) - _STEP
    return (
        f"target_confidence is {target}, and votes can give a task in this campaign at most "
        f"{ceiling}. Lower the target, or check labels with gold."
    )

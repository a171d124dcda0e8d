"""The summary's warnings: what a campaign's owner should act on. Each lasts while it is true."""

from decimal import ROUND_UP, Decimal

from streamagg.engine.audit.certificate import fewest_audits
from streamagg.engine.campaign import Engine

_STEP = Decimal("0.01")
_ATYPICAL = (
    "The crowd is much more or less sure of the audited tasks than of the others, so they are "
    "probably no random sample, and the audit's figures may not hold. Audit the tasks that "
    "streamagg draws, and skip none."
)


def warnings_of(engine: Engine) -> list[dict[str, str]]:
    messages = {
        "target_unreachable": _target_unreachable(engine),
        "audit_needed": _audit_needed(engine),
        "audit_behind": _audit_behind(engine),
        "audit_atypical": _ATYPICAL if engine.audit.atypical else None,
    }
    return [{"code": code, "message": message} for code, message in messages.items() if message]


def _target_unreachable(engine: Engine) -> str | None:
    if precision := engine.settings.target_precision:
        quality = engine.audit.quality
        if quality is None or quality["more_audits"] is not None:
            return None
        return (
            f"target_precision is {precision}, and the audit finds even the surest labels right "
            "less often. Lower the target, or get better answers."
        )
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


def _audit_needed(engine: Engine) -> str | None:
    target = engine.settings.target_precision
    quality = engine.audit.quality
    if target is None or (quality and (quality["threshold"] or not quality["more_audits"])):
        return None
    more = f"at least {fewest_audits(target)}"
    if quality:
        more = f"about {quality['more_audits']:,} more"
    return (
        f"No task is done by its votes until an audit certifies the target_precision of {target}. "
        f"Audit {more} tasks."
    )


def _audit_behind(engine: Engine) -> str | None:
    quality = engine.audit.quality
    if not quality or not quality["unreached"]:
        return None
    more = f"about {quality['more_audits']:,} more" if quality["threshold"] else "more"
    return (
        f"{quality['unreached']:,} tasks came after the audit, which cannot speak for them yet. "
        f"Audit {more} tasks: the draw puts the new ones first."
    )

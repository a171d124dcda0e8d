"""Online majority vote and Dawid-Skene (Applied Statistics 28, 1979), by incremental EM.

Workers hold expected counts. To refresh a task, its share is taken out of those counts, its
posterior is computed from what is left, and the new share is put back, so that no vote vouches
for itself. P(worker says l | truth k) is shrunk toward the worker's overall accuracy, and that
toward the crowd's.
"""

from math import exp, log
from typing import Any

from streamagg.core.codes import ABSENT, OUTSIDE, SKIP
from streamagg.core.jit import compiled
from streamagg.core.online_state import OnlineState
from streamagg.core.tables import Array

ONE = 1 << 15  # a whole vote in fixed point
NEEDS_MORE, DONE, ESCALATE = 0, 1, 2

# Priors, and their strengths in votes or tasks.
FIRST_ACCURACY, CROWD_STRENGTH = 0.8, 20.0
WORKER_STRENGTH = 5.0
ROW_STRENGTH = 3.0
CLASS_STRENGTH = 20.0
TEMPERING = 0.6  # votes on one task are correlated, so n of them weigh as n ** (1 - TEMPERING)
OVERLAY_FLOOR = 1e-4  # later votes can overturn any revision
TOLERANCE = 0.02  # a change of confidence that is worth publishing

HEAVY = 32  # rows past which a task is refreshed once per eighth of growth
CREDIT = 16  # rows of other tasks refreshed per vote
ANCHOR_GROWTH = 1.5
IDLE_LAPS = 40
SETTLED = ONE // 200
JUDGE_WITHIN, JUDGE_CONFIDENCE = 30, 0.7
CROWD_MEMORY = 30  # verdicts
SORTED_MEMORY, SORTED_FROM = 200, 0.98


@compiled
def _teach(s: OnlineState, vote: Any, sign: int) -> None:
    """Add the task's share to the counts of the vote's worker, or take it out."""
    totals, t, p, label = s.totals[0], vote["task"], vote["profile"], vote["code"]
    if not s.column_of[p, label]:
        s.column_of[p, label] = totals["columns"]
        totals["columns"] += 1
    column, seen = s.column_of[p, label], 0
    for k in range(totals["classes"]):
        share = sign * s.share[t, k]
        s.columns[column, k] += share
        s.truths[p, k] += share
        seen += share
    profile, right = s.profiles[p], sign * s.share[t, label]
    profile["right"] += right
    profile["seen"] += seen
    if not vote["muted"]:
        totals["right"] += right
        totals["seen"] += seen
    s.worker_moved[profile["worker"]] = True
    if s.tasks[t]["pinned"]:
        worker = s.workers[profile["worker"]]
        worker["gold_answers"] += sign
        worker["gold_right"] += sign * (label == s.tasks[t]["gold"])


@compiled
def _teach_all(s: OnlineState, t: int, sign: int) -> None:
    r = s.tasks[t]["first_row"]
    while r:
        if s.votes[r]["code"] >= 0:
            _teach(s, s.votes[r], sign)
        r = s.votes[r]["next_in_task"]
    for k in range(s.totals[0]["classes"]):
        s.class_mass[k] += sign * s.share[t, k]


@compiled
def _accuracy(s: OnlineState, p: int) -> Any:
    totals, profile = s.totals[0], s.profiles[p]
    crowd = (totals["right"] / ONE + CROWD_STRENGTH * FIRST_ACCURACY) / (
        totals["seen"] / ONE + CROWD_STRENGTH
    )
    return (profile["right"] / ONE + WORKER_STRENGTH * crowd) / (
        profile["seen"] / ONE + WORKER_STRENGTH
    )


@compiled
def _confusion(s: OnlineState, p: int, truth: int, label: int, accuracy: float) -> Any:
    """P(profile p says label | truth)."""
    expected = accuracy if truth == label else (1 - accuracy) / (s.totals[0]["classes"] - 1)
    if not s.profiles[p]["worker"]:  # anonymous: a full matrix would take hard tasks for a class
        return expected
    count = s.columns[s.column_of[p, label], truth]
    return (count + ROW_STRENGTH * ONE * expected) / (s.truths[p, truth] + ROW_STRENGTH * ONE)


@compiled
def _in_overlay(s: OnlineState, vote: Any) -> Any:
    task = s.tasks[vote["task"]]
    return task["revised"] and vote["since"] <= task["base"]


@compiled
def _weigh(s: OnlineState, vote: Any, sign: int, score: Array) -> None:
    """Add the vote's log-likelihood to a score, unless the overlay already holds it."""
    if vote["muted"] or _in_overlay(s, vote):
        return
    accuracy = _accuracy(s, vote["profile"])
    for k in range(s.totals[0]["classes"]):
        score[k] += sign * log(_confusion(s, vote["profile"], k, vote["code"], accuracy))


@compiled
def _temperature(votes: int) -> Any:
    return max(votes, 1) ** TEMPERING


@compiled
def _posterior(s: OnlineState, t: int, score: Array, temperature: float, out: Array) -> None:
    task, top, total = s.tasks[t], -1e300, 0.0
    out[:] = 0
    if task["pinned"]:
        out[task["gold"]] = 1
        return
    for k in range(task["width"]):
        out[k] = score[k]
        if task["revised"]:  # the overlay is already tempered, for the votes that it saw
            out[k] += log(max(s.overlay[t, k], OVERLAY_FLOOR)) * _temperature(task["base_votes"])
        out[k] /= temperature
        top = max(top, out[k])
    for k in range(task["width"]):
        out[k] = exp(out[k] - top)
        total += out[k]
    for k in range(task["width"]):
        out[k] /= total


@compiled
def _best(s: OnlineState, values: Array, margin: float) -> tuple[int, bool]:
    """The greatest named class, the first by name among equals, and whether it has equals."""
    top, best, equals = 0.0, 0, 0
    for k in range(s.totals[0]["named"]):
        top = max(top, values[k])
    for k in range(s.totals[0]["named"]):
        if values[k] >= top - margin:
            if not equals or s.rank[k] < s.rank[best]:
                best = k
            equals += 1
    return best, equals > 1


@compiled
def summarise(s: OnlineState, t: int) -> None:
    """Derive the task's label and status from its score, and mark it if it has moved."""
    totals, task, posterior = s.totals[0], s.tasks[t], s.scratch[0]
    label, tie, confidence, status = -1, False, 0.0, NEEDS_MORE
    if task["votes"] or task["pinned"]:
        _posterior(s, t, s.score[t], _temperature(task["votes"]), posterior)
        label, tie = _best(s, posterior, 1e-5)
        confidence = posterior[label]
        sure = confidence >= totals["target"] and not tie
        if task["pinned"] or (sure and task["votes"] >= totals["min_answers"]):
            status = DONE
        elif task["votes"] >= totals["max_answers"]:
            status = ESCALATE
    totals["done"] += int(status == DONE) - int(task["status"] == DONE)
    totals["escalate"] += int(status == ESCALATE) - int(task["status"] == ESCALATE)
    task["label"], task["tie"], task["confidence"], task["status"] = label, tie, confidence, status
    task["outlook"] = (label + 1) * 32 + status * 8 + task["pinned"] * 4 + task["revised"] * 2 + tie
    s.task_due[t] |= (
        task["outlook"] != task["shown_outlook"]
        or abs(confidence - task["shown_confidence"]) > TOLERANCE
    )


@compiled
def _judge(s: OnlineState, vote: Any, score: Array) -> None:
    """Once the other votes agree on the truth, report whether this one was an error."""
    totals, t, p = s.totals[0], vote["task"], vote["profile"]
    task, w = s.tasks[t], s.profiles[p]["worker"]
    if not w or _in_overlay(s, vote) or s.workers[w]["rows"] - vote["turn"] > JUDGE_WITHIN:
        vote["judged"] = True
        return
    if (task["votes"] < 2 and not task["pinned"]) or totals["verdicts"] == len(s.verdicts):
        return
    others, posterior = s.scratch[2], s.scratch[0]
    for k in range(totals["classes"]):
        others[k] = score[k]
    _weigh(s, vote, -1, others)
    _posterior(s, t, others, _temperature(task["votes"] - 1), posterior)
    truth, _ = _best(s, posterior, 0.0)
    if posterior[truth] >= JUDGE_CONFIDENCE:
        # A run of a class that the worker finds hard is no drift. Nor are errors that the whole
        # crowd makes at once: then the tasks have changed.
        accuracy = _accuracy(s, p)
        surprise = _confusion(s, p, truth, truth, accuracy) - (vote["code"] == truth)
        totals["surprise"] += (surprise - totals["surprise"]) / CROWD_MEMORY
        s.verdicts[totals["verdicts"], 0] = w
        s.verdicts[totals["verdicts"], 1] = 1 - accuracy + surprise - totals["surprise"]
        totals["verdicts"] += 1
        vote["judged"] = True


@compiled
def _estimate(s: OnlineState, t: int) -> None:
    """Score a task whose share is out of the counts, and put its new share in."""
    totals, task, score, posterior = s.totals[0], s.tasks[t], s.scratch[1], s.scratch[0]
    classes = totals["classes"]
    for k in range(classes):
        score[k] = 0 if task["revised"] else log(s.class_mass[k] / ONE + CLASS_STRENGTH / classes)
    task["width"], task["stale"], task["base_votes"] = classes, 0, 0
    r, unjudged = task["first_row"], False
    while r:
        if s.votes[r]["code"] >= 0:
            _weigh(s, s.votes[r], 1, score)
            task["base_votes"] += _in_overlay(s, s.votes[r]) and not s.votes[r]["muted"]
            unjudged |= not s.votes[r]["judged"]
        r = s.votes[r]["next_in_task"]
    r = task["first_row"] if unjudged else 0
    while r:
        if s.votes[r]["code"] >= 0 and not s.votes[r]["judged"]:
            _judge(s, s.votes[r], score)
        r = s.votes[r]["next_in_task"]
    _posterior(s, t, score, _temperature(task["votes"]) if task["revised"] else 1.0, posterior)
    # A lone vote says nothing about its worker, and would only confirm itself.
    weight = ONE if task["pinned"] or task["votes"] > 1 else 0
    for k in range(classes):
        share = int(posterior[k] * weight + 0.5)
        totals["shift"] = max(totals["shift"], abs(share - int(s.share[t, k])))
        s.share[t, k], s.score[t, k] = share, score[k]
    _teach_all(s, t, 1)
    summarise(s, t)


@compiled
def _refresh(s: OnlineState, t: int) -> None:
    _teach_all(s, t, -1)
    _estimate(s, t)


@compiled
def _anchor(s: OnlineState, t: int) -> None:
    """Restart the task's share from its vote shares. This frees EM from a wrong mode."""
    task = s.tasks[t]
    if task["votes"] > 1 and not task["pinned"] and not task["revised"]:
        _teach_all(s, t, -1)
        for k in range(s.totals[0]["classes"]):
            s.share[t, k] = ONE * s.tally[t, k] // task["votes"]
        _teach_all(s, t, 1)


@compiled
def refine(s: OnlineState, credit: int, most: int) -> None:
    """Spend `credit` rows of work on the next tasks in turn, `most` of them at most."""
    totals = s.totals[0]
    totals["credit"] += credit
    for _ in range(most):
        t = totals["cursor"]
        if not totals["laps_left"]:
            break
        if totals["credit"] <= s.tasks[t]["rows"]:
            return
        totals["credit"] -= s.tasks[t]["rows"] + 1
        if totals["anchoring"]:
            _anchor(s, t)
        else:
            _refresh(s, t)
        totals["cursor"] = (t + 1) % totals["tasks"]
        if not totals["cursor"]:
            calm = totals["shift"] <= SETTLED and not totals["anchoring"]
            totals["anchoring"] = totals["votes"] > ANCHOR_GROWTH * totals["anchored_at"]
            if totals["anchoring"]:
                totals["anchored_at"], totals["laps_left"] = totals["votes"], IDLE_LAPS
            else:
                totals["laps_left"] = 0 if calm else totals["laps_left"] - 1
            totals["shift"] = 0
    totals["credit"] = 0


@compiled
def unsettle(s: OnlineState) -> None:
    if s.totals[0]["tasks"]:
        s.totals[0]["laps_left"], s.totals[0]["shift"] = IDLE_LAPS, ONE


@compiled
def restart(s: OnlineState) -> None:
    for t in range(s.totals[0]["tasks"]):
        _anchor(s, t)
    unsettle(s)


@compiled
def _follow_up(s: OnlineState) -> None:
    """Let a change reach other tasks. Two laps are enough, though one may be an anchoring lap."""
    unsettle(s)
    refine(s, CREDIT, 2 * s.totals[0]["tasks"])


@compiled
def _open_profile(s: OnlineState, w: int) -> None:
    totals, worker = s.totals[0], s.workers[w]
    worker["earlier_profile"], worker["profile"] = worker["profile"], totals["profiles"]
    s.profiles[totals["profiles"]]["worker"] = w
    totals["profiles"] += 1


@compiled
def _link(s: OnlineState, r: int, t: int, w: int) -> None:
    vote, task, worker = s.votes[r], s.tasks[t], s.workers[w]
    if not worker["profile"]:
        _open_profile(s, w)
    vote["task"], vote["code"] = t, ABSENT
    vote["profile"], vote["turn"] = worker["profile"], worker["rows"]
    vote["next_in_task"], task["first_row"] = task["first_row"], r
    vote["next_by_worker"], worker["last_row"] = worker["last_row"], r
    task["rows"] += 1
    worker["rows"] += 1
    s.totals[0]["tasks"] = max(s.totals[0]["tasks"], t + 1)


@compiled
def _count(s: OnlineState, vote: Any, sign: int) -> None:
    totals, t, code = s.totals[0], vote["task"], vote["code"]
    w = s.profiles[vote["profile"]]["worker"]
    s.worker_moved[w] = True
    s.workers[w]["answers"] += sign * (code >= 0 or code == OUTSIDE)
    totals["skips"] += sign * (code == SKIP)
    totals["outside"] += sign * (code == OUTSIDE)
    if code >= 0 and vote["muted"]:
        totals["muted"] += sign
    elif code >= 0:
        totals["votes"] += sign
        s.tasks[t]["votes"] += sign
        s.tally[t, code] += sign


@compiled
def _sorted_by_label(s: OnlineState, code: int) -> Any:
    """Whether votes keep repeating one class. Every worker would then seem to have drifted."""
    totals = s.totals[0]
    totals["repeats"] += ((code == totals["last_code"]) - totals["repeats"]) / SORTED_MEMORY
    totals["last_code"] = code
    return totals["repeats"] > SORTED_FROM


@compiled
def apply(s: OnlineState, changes: Array) -> None:
    """Apply changes [n, (row, task, worker, code, muted, offset)], in amortised constant time."""
    for change in changes:
        r, t, code, muted, offset = change[0], change[1], change[3], change[4] != 0, change[5]
        vote, task = s.votes[r], s.tasks[t]
        if not vote["profile"]:
            _link(s, r, t, change[2])
            vote["muted"] = muted
        if vote["code"] == code and vote["muted"] == muted:
            continue
        counted, counts = vote["code"] >= 0 and not vote["muted"], code >= 0 and not muted
        task["stale"] += 1
        lazy = task["rows"] > HEAVY and task["stale"] * 8 < task["rows"]
        lazy = lazy and task["width"] == s.totals[0]["classes"]
        unforeseen = counts and task["revised"] and not s.overlay[t, code]  # a new class
        if counted or (counts and vote["muted"]) or unforeseen:
            lazy = lazy and not task["revised"]
            task["revised"], task["disturbed"] = False, offset + 1
        elif counts and task["status"] == DONE and not task["pinned"]:
            s.totals[0]["late"] += 1
        _count(s, vote, -1)
        if vote["code"] >= 0:
            _teach(s, vote, -1)
            _weigh(s, vote, -1, s.score[t])
        vote["code"], vote["muted"], vote["since"] = code, muted, offset
        _count(s, vote, 1)
        if code >= 0:
            vote["judged"] |= _sorted_by_label(s, code)
            _weigh(s, vote, 1, s.score[t])
            _teach(s, vote, 1)
        if lazy:
            summarise(s, t)
        else:
            _refresh(s, t)
        _follow_up(s)


@compiled
def pin(s: OnlineState, t: int, gold: int) -> None:
    """Set a task's gold class, or remove it with a negative one."""
    s.totals[0]["tasks"] = max(s.totals[0]["tasks"], t + 1)
    _teach_all(s, t, -1)
    s.totals[0]["pinned"] += int(gold >= 0) - int(s.tasks[t]["pinned"])
    s.tasks[t]["pinned"], s.tasks[t]["gold"] = gold >= 0, gold
    _estimate(s, t)
    _follow_up(s)


@compiled
def revise(s: OnlineState, tasks: Array, posteriors: Array, bases: Array) -> int:
    """Lay revised posteriors over the tasks that they still describe; count changed labels."""
    changed = 0
    for i, t in enumerate(tasks):
        task = s.tasks[t]
        usable = task["disturbed"] <= bases[i] + 1 and task["votes"] > 0
        for k in range(s.totals[0]["classes"]):
            usable &= posteriors[i, k] > 0 or not s.tally[t, k]
        if usable:
            before = task["label"]
            task["revised"], task["base"] = True, bases[i]
            for k in range(s.totals[0]["classes"]):
                s.overlay[t, k] = posteriors[i, k]
            _refresh(s, t)
            changed += task["label"] != before
    unsettle(s)
    return changed


@compiled
def split(s: OnlineState, w: int, recent: int) -> None:
    """Give a worker a fresh profile, which starts from their most recent rows."""
    _open_profile(s, w)
    r = s.workers[w]["last_row"]
    while r and recent:
        vote = s.votes[r]
        if vote["code"] >= 0:
            _teach(s, vote, -1)
        vote["profile"] = s.workers[w]["profile"]
        if vote["code"] >= 0:
            _teach(s, vote, 1)
        r, recent = vote["next_by_worker"], recent - 1
    unsettle(s)


@compiled
def summarise_all(s: OnlineState) -> None:
    for t in range(s.totals[0]["tasks"]):
        summarise(s, t)


@compiled
def describe(s: OnlineState, tasks: Array, posteriors: Array, majority: Array) -> None:
    for i, t in enumerate(tasks):
        _posterior(s, t, s.score[t], _temperature(s.tasks[t]["votes"]), posteriors[i])
        majority[i] = _best(s, s.tally[t], 0.0)[0] if s.tasks[t]["votes"] else -1


@compiled
def accuracies(s: OnlineState, profiles: Array, out: Array) -> None:
    for i, p in enumerate(profiles):
        out[i] = _accuracy(s, p)

"""Made-up field notes whose class anybody can tell, so that a viewer can audit the demo."""

import random
from collections.abc import Mapping

from streamagg.contract.events import Task

_ANIMALS = {
    "bird": ("A heron", "A robin", "An owl", "A swan", "A woodpecker", "A duck", "A crow"),
    "fish": ("A trout", "A salmon", "An eel", "A carp", "A pike", "A minnow", "A catfish"),
    "insect": ("A dragonfly", "A beetle", "A moth", "A wasp", "A butterfly", "A bee", "An ant"),
    "mammal": ("An otter", "A fox", "A bat", "A deer", "A beaver", "A hedgehog", "A squirrel"),
}
_PLACES = ("under the bridge", "by the old mill", "in the reeds", "near the weir", "at the ford")
_TIMES = ("at dawn", "at noon", "at dusk", "after the rain", "in thick fog")

CLASSES = tuple(_ANIMALS)


def tasks(truth: Mapping[str, str], campaign: str, seed: int) -> list[Task]:
    pick = random.Random(seed).choice
    return [
        Task(
            campaign=campaign,
            task=task,
            content={"text": f"{pick(_ANIMALS[label])}, seen {pick(_PLACES)} {pick(_TIMES)}."},
        )
        for task, label in truth.items()
    ]

"""The online estimator for each kind of task."""

from streamagg.engine.online.dawid_skene import DawidSkene
from streamagg.engine.online.estimator import Estimator

DEFAULT_KIND = "class"
ESTIMATORS: dict[str, type[Estimator]] = {DEFAULT_KIND: DawidSkene}

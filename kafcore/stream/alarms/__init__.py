"""The alarm stage: a pass of its own over each batch, after the filter's loop."""

from kafcore.stream.alarms.detector import Detector
from kafcore.stream.alarms.stage import Alarms

__all__ = ["Alarms", "Detector"]

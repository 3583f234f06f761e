"""Runs AMD GPU code objects on host memory, and checks what they do."""

from ckreg.emulator.code_object import CodeObject, Kernel, Resources
from ckreg.emulator.counting import Counts, count
from ckreg.emulator.dispatch import launch
from ckreg.emulator.fault import Fault
from ckreg.emulator.regions import Region

__all__ = ["CodeObject", "Counts", "Fault", "Kernel", "Region", "Resources", "count", "launch"]

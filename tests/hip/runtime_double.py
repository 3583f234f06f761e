"""A HIP runtime that refuses what a real one would, and runs the rest in the emulator."""

import ctypes
import enum
import math
import struct
import threading
import traceback
import weakref
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass, field

import numpy as np

from ckreg import emulator

# The name and the multiprocessor count that the driver reports.
DEVICES = (
    ("gfx942:sramecc+:xnack-", 4),
    ("gfx1201", 3),  # workgroup processors: six compute units
    ("gfx906:sramecc+:xnack-", 60),  # unknown to ckreg
    ("gfx942:sramecc-:xnack+", 4),
)
CDNA, RDNA, UNKNOWN, OTHER_CDNA = range(len(DEVICES))

GLOBAL_CAPTURE, RELAXED_CAPTURE = 0, 2
BUFFER_POINTER, BUFFER_SIZE, END = 1, 2, 3  # the keys of a launch's `extra` list

_MULTIPROCESSOR_COUNT = 63
_PROPERTIES_BYTES, _ARCH_NAME_OFFSET = 1472, 1160
_MAX_ARGUMENT_BYTES = 4096
# In e_flags, the low byte is the machine, and each feature has two bits: absent, any, off or on.
_MACHINES = {0x4C: "gfx942", 0x4E: "gfx1201"}
_FEATURE_SHIFTS = {"xnack": 8, "sramecc": 10}
_FEATURE_SIGNS = {2: "-", 3: "+"}

_Handler = ctypes.CFUNCTYPE(c_int, c_char_p, c_int, ctypes.POINTER(c_uint64))


class Status(enum.IntEnum):
    hipSuccess = 0
    hipErrorInvalidValue = 1
    hipErrorOutOfMemory = 2
    hipErrorNotInitialized = 3
    hipErrorInvalidConfiguration = 9
    hipErrorNoDevice = 100
    hipErrorInvalidDevice = 101
    hipErrorInvalidImage = 200
    hipErrorNoBinaryForGpu = 209
    hipErrorInvalidHandle = 400
    hipErrorNotFound = 500
    hipErrorContextIsDestroyed = 709
    hipErrorStreamCaptureUnsupported = 900
    hipErrorUnknown = 999


_TEXTS = {status: ctypes.create_string_buffer(status.name.encode()) for status in Status}


class _Refusal(Exception):
    pass


def _require(condition, status):
    if not condition:
        raise _Refusal(status)


@dataclass(eq=False)
class Module:
    device: int
    address: int  # of the caller's image
    image: bytes


@dataclass(eq=False)
class Function:
    module: Module
    kernel: emulator.Kernel


@dataclass(eq=False)
class Stream:
    device: int
    queue: list = field(default_factory=list)  # runs only on synchronize
    graph: list | None = None  # takes the launches during a capture


@dataclass(eq=False)
class Launch:
    function: Function
    stream: Stream
    grid: tuple[int, int, int]
    threads: int
    lds_bytes: int
    arguments: bytes


class _ThreadState(threading.local):
    device = 0
    capture_mode = GLOBAL_CAPTURE


class Runtime:
    """Serves one copy of the library. The handle of a module, function or stream is its id()."""

    def __init__(self, path, devices=DEVICES):
        self.devices = devices
        self.thread = _ThreadState()
        self.calls, self.modules, self.launches = [], [], []
        self.failures = {}  # by function name: a status that its next call returns
        self._started = False
        self._functions, self._streams = [], []
        self._memory = [weakref.WeakValueDictionary() for _ in devices]
        self.null_streams = [self.create_stream(device) for device in range(len(devices))]
        self._handler = _Handler(self._serve)
        self.library = ctypes.CDLL(str(path))
        self.library.attach(self._handler)

    # What an array library would do through the rest of the API.

    def allocate(self, device, size):
        memory = np.full(size, 0xFF, np.uint8)
        self._memory[device][id(memory)] = memory
        return memory

    def create_stream(self, device):
        self._streams.append(stream := Stream(device))
        return stream

    def synchronize(self, stream):
        """Raises emulator.Fault if a kernel reaches outside its device's live memory."""
        memory = list(self._memory[stream.device].values())
        regions = [emulator.Region.of(block, True) for block in memory]
        while stream.queue:
            job = stream.queue.pop(0)
            kernel = job.function.kernel
            emulator.launch(kernel, job.grid, job.threads, job.arguments, regions, job.lds_bytes)

    @contextmanager
    def capture(self, stream):
        """In global mode. Yields the graph, a list of launches."""
        stream.graph = []
        try:
            yield stream.graph
        finally:
            stream.graph = None

    # The exported functions. Each argument is an integer or an address.

    def hipDrvGetErrorString(self, status, text):
        _require(status in _TEXTS, Status.hipErrorInvalidValue)
        c_void_p.from_address(text).value = ctypes.addressof(_TEXTS[status])

    def hipInit(self, flags):
        _require(flags == 0, Status.hipErrorInvalidValue)
        _require(self.devices, Status.hipErrorNoDevice)
        self._started = True

    def hipGetDeviceCount(self, count):
        c_int.from_address(count).value = len(self.devices)

    def hipDeviceGet(self, device, ordinal):
        c_int.from_address(device).value = self._device(ordinal)

    def hipGetDevice(self, device):
        c_int.from_address(device).value = self.thread.device

    def hipSetDevice(self, device):
        self.thread.device = self._device(device)

    def hipDeviceGetAttribute(self, value, attribute, device):
        _require(attribute == _MULTIPROCESSOR_COUNT, Status.hipErrorInvalidValue)
        c_int.from_address(value).value = self.devices[self._device(device)][1]

    def hipGetDevicePropertiesR0600(self, properties, device):
        name = self.devices[self._device(device)][0].encode() + b"\0"
        ctypes.memset(properties, ord("?"), _PROPERTIES_BYTES)
        ctypes.memmove(properties + _ARCH_NAME_OFFSET, name, len(name))

    def hipThreadExchangeStreamCaptureMode(self, address):
        mode = c_int.from_address(address)
        mode.value, self.thread.capture_mode = self.thread.capture_mode, mode.value

    def hipModuleLoadData(self, handle, address):
        capturing = any(stream.graph is not None for stream in self._streams)
        relaxed = self.thread.capture_mode == RELAXED_CAPTURE
        _require(relaxed or not capturing, Status.hipErrorStreamCaptureUnsupported)
        _require(ctypes.string_at(address, 4) == b"\x7fELF", Status.hipErrorInvalidImage)
        header = ctypes.string_at(address, 64)
        sections, flags, entry_bytes, count = struct.unpack_from("<QI6xHH", header, 40)
        _require(_fits(flags, self.devices[self.thread.device][0]), Status.hipErrorNoBinaryForGpu)
        # The call gives no size. The section headers end the file.
        image = ctypes.string_at(address, sections + entry_bytes * count)
        self.modules.append(module := Module(self.thread.device, address, image))
        c_void_p.from_address(handle).value = id(module)

    def hipModuleGetFunction(self, handle, module, name):
        module = _find(self.modules, module, Status.hipErrorInvalidHandle)
        code = emulator.CodeObject(module.image)
        name = ctypes.string_at(name).decode()
        _require(f".amdhsa_kernel {name}\n" in code.listing, Status.hipErrorNotFound)
        self._functions.append(function := Function(module, code.kernel(name)))
        c_void_p.from_address(handle).value = id(function)

    def hipModuleLaunchKernel(self, function, *rest):
        grid, block, (lds_bytes, stream, parameters, extra) = rest[:3], rest[3:6], rest[6:]
        function = _find(self._functions, function, Status.hipErrorInvalidHandle)
        module, resources = function.module, function.kernel.resources
        handle = stream or id(self.null_streams[self.thread.device])
        stream = _find(self._streams, handle, Status.hipErrorContextIsDestroyed)
        _require(self.thread.device == module.device, Status.hipErrorInvalidDevice)
        _require(stream.device == module.device, Status.hipErrorContextIsDestroyed)
        # HIP may read an image again after it has loaded it.
        intact = ctypes.string_at(module.address, len(module.image)) == module.image
        _require(intact, Status.hipErrorInvalidImage)

        threads = math.prod(block)
        in_range = all(0 < blocks * size < 2**32 for blocks, size in zip(grid, block, strict=True))
        _require(in_range and threads <= resources.max_threads, Status.hipErrorInvalidConfiguration)

        _require(extra and not parameters, Status.hipErrorInvalidValue)
        entries = (c_void_p * 5).from_address(extra)
        _require(entries[::2] == [BUFFER_POINTER, BUFFER_SIZE, END], Status.hipErrorInvalidValue)
        size = c_size_t.from_address(entries[3]).value
        _require(size == resources.argument_bytes, Status.hipErrorInvalidValue)
        _require(size <= _MAX_ARGUMENT_BYTES, Status.hipErrorInvalidValue)

        arguments = ctypes.string_at(entries[1], size)
        self.launches.append(job := Launch(function, stream, grid, threads, lds_bytes, arguments))
        (stream.queue if stream.graph is None else stream.graph).append(job)

    def _device(self, ordinal):
        _require(ordinal < len(self.devices), Status.hipErrorInvalidDevice)
        return ordinal

    def _serve(self, name, count, arguments):
        self.calls.append(name := name.decode())
        if name in self.failures:
            return self.failures.pop(name)
        if not self._started and name not in ("hipInit", "hipDrvGetErrorString"):
            return Status.hipErrorNotInitialized
        try:
            getattr(self, name)(*arguments[:count])
        except _Refusal as refusal:
            return refusal.args[0]
        except Exception:  # ctypes would return an arbitrary status.
            traceback.print_exc()
            return Status.hipErrorUnknown
        return Status.hipSuccess


def _find(objects, handle, status):
    for each in objects:
        if id(each) == handle:
            return each
    raise _Refusal(status)


def _fits(flags, device_name):
    arch, *settings = device_name.split(":")
    signs = {name: _FEATURE_SIGNS.get(flags >> at & 3) for name, at in _FEATURE_SHIFTS.items()}
    needed = {name + sign for name, sign in signs.items() if sign}
    return _MACHINES.get(flags & 0xFF) == arch and needed <= set(settings)

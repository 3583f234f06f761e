"""The instances of <ckreg/conv/patch.hpp>, for small groups on matrix instructions."""

import dataclasses
import functools
import math
import struct
from dataclasses import dataclass

from ckreg.arch import ARCHS
from ckreg.conv import instance as base
from ckreg.conv import patch_rules, patch_tiling
from ckreg.conv.combine import Largest, Parts, direct_run, most_parts
from ckreg.conv.walk import aligned, blocks_in, divisor, divisors
from ckreg.devices import Device
from ckreg.instance import Estimate, Params
from ckreg.kernel import EntryPoint, PythonKernel
from ckreg.ops.conv.signature import BACKWARD_DATA, BACKWARD_WEIGHT, CONV_OPS, ConvSignature, Stored

_ATOMS = {"mma": "Mma", "mfma": "Mfma16", "wmma": "Wmma"}
_START_US = 1.5  # to bring the filters to registers, or the sums from them


@dataclass(frozen=True)
class Patches(Params):
    patch_bytes: int  # of LDS
    fragments: int  # the most that a wave's registers hold: one for each tap and 16 channels
    blocks_per_unit: int

    @property
    def label(self) -> str:
        return f"patch{self.patch_bytes // 1024}k"


class PatchConv(base.ConvInstance[Patches]):
    """The sizes of the filter and of a group are compiled in."""

    def kernel(self) -> PythonKernel:
        return self.kernel_for(self.usual_signature(groups=8))

    def kernel_for(self, signature: ConvSignature) -> PythonKernel:
        geometry, arch, room = signature.geometry, ARCHS[self.arch], self._room(signature)
        is_split, (_, rows, cols) = self.op == BACKWARD_WEIGHT, geometry.axes
        threads = arch.wave_size * (room.slab // 16 * rows.taps if is_split else 4)
        defines: dict[str, int | str] = {
            "THREADS": threads,
            "DIRECTION": CONV_OPS.index(self.op),
            "ELEMENT": base.element(self.dtype[0]),
            "OUTPUT": base.element("f32" if is_split else signature.dtype[2]),
            "ATOM": _ATOMS[str(arch.matrix)],
            "FINISHES": int(signature.has_epilogue),
            "GROUP": geometry.channels,
            "SLAB": room.slab,
            "TAP_ROWS": rows.taps,
            "TAP_COLS": cols.taps,
            "FILTER_CHUNKS": int(
                not is_split and geometry.channels >= 8 and signature.w.has_runs(8)
            ),
            "PATCH_BYTES": self.params.patch_bytes,
            "LDS_BYTES": (lds_bytes := self._lds_bytes(signature, room.slab)),
            "BLOCKS_PER_UNIT": room.resident,
        }
        name = "patch_gradient.hip" if is_split else "patch.hip"
        entry = base.entry_point(self.arch, name, "patch_conv", defines, lds_bytes)
        entry = dataclasses.replace(entry, threads=threads)
        largest, parts = (
            Largest(self.arch, signature, threads),
            Parts(self.arch, signature, geometry.channels),
        )
        make = functools.partial(self._run_on, signature, entry, largest, parts)
        return PythonKernel(
            base.for_each_device(make), (entry, *largest.entries, *[parts.entry] * is_split)
        )

    def cost(self, signature: ConvSignature, device: Device) -> Estimate:
        tiling = self._tiling(signature, device.compute_units)
        time = base.LAUNCH_US + _START_US + tiling.microseconds
        if self.op == BACKWARD_WEIGHT:
            time += base.NEXT_LAUNCH_US + base.memory_us(
                8 * tiling.parts * signature.w.size, device.arch
            )
        return Estimate(
            time, 1, {"tiles": math.prod(tiling.tiles), "pixels a tile": math.prod(tiling.tile)}
        )

    def _lds_bytes(self, signature: ConvSignature, slab: int) -> int:
        line = (blocks_in(signature.geometry.taps * signature.geometry.channels, 8) | 1) * 16
        return self.params.patch_bytes + slab * line * (self.op != BACKWARD_WEIGHT)

    def fragments(self, signature: ConvSignature) -> int:
        return signature.geometry.taps * blocks_in(signature.geometry.channels, 16)

    def _room(self, signature: ConvSignature) -> patch_tiling.Room:
        geometry, channels, is_split = (
            signature.geometry,
            signature.x.shape[1],
            self.op == BACKWARD_WEIGHT,
        )
        _, rows, cols = geometry.axes
        is_narrow = (
            0 < channels % 64 <= 32 or geometry.channels > 16 or (is_split and rows.taps > 3)
        )
        slab, reads = 32 if is_narrow else 64, self.fragments(signature) + is_split * rows.taps
        resident = min(
            self.params.blocks_per_unit,
            ARCHS[self.arch].lds_bytes // self._lds_bytes(signature, slab),
        )
        if is_split:  # Each thread needs some 70 registers.
            resident = min(resident, 28 // (slab // 16 * rows.taps))
        elif reads > 9:
            resident = min(resident, 3)
        pixels = self.params.patch_bytes // (2 * slab + 16) - is_split * cols.taps
        most = most_parts(signature, geometry.channels) if is_split else 2**31
        return patch_tiling.Room(
            slab, blocks_in(channels, slab), pixels, is_split, reads, max(resident, 1), most
        )

    def images(self, signature: ConvSignature) -> tuple[Stored, Stored]:
        """The source and the target."""
        return (
            (signature.y, signature.x) if self.op == BACKWARD_DATA else (signature.x, signature.y)
        )

    def _tiling(self, signature: ConvSignature, units: int) -> patch_tiling.Tiling:
        shape, axes = self.images(signature)[1].shape, signature.geometry.axes[1:]
        return patch_tiling.best(
            (shape[0], *shape[3:]), axes, self._room(signature), self.arch, units
        )

    def _run_on(
        self,
        signature: ConvSignature,
        entry: EntryPoint,
        largest: Largest,
        parts: Parts,
        units: int,
    ) -> base.Run:
        tiling, room = self._tiling(signature, units), self._room(signature)
        axes, steps, record = signature.geometry.axes[1:], signature.w.byte_strides, b""
        for each in self.images(signature):
            (outer, _, _, *inner), (images, _, _, *size) = each.byte_strides, each.shape
            record += struct.pack("6I", outer, *inner, images, *size)
        record += struct.pack("4q", *steps[:2], *steps[3:])
        for box in tiling.tiles, tiling.tile, tiling.patch:
            record += divisors(box[2], box[1]) + struct.pack("I", math.prod(box))
        origins = [a.before - a.taps + 1 if self.op == BACKWARD_DATA else -a.before for a in axes]
        fields = (
            tiling.tile[0],
            *(axis.stride for axis in axes),
            *origins,
            signature.x.shape[1],
            tiling.parts,
        )
        across = 2 * room.slab + 16
        down = tiling.patch[2] * across
        in_patch = tiling.patch[1] * down, axes[0].stride * down, axes[1].stride * across
        launch = base.Launch(
            room.slabs * tiling.parts,
            aligned(record + divisor(room.slabs) + struct.pack("11i", *fields, *in_patch, down)),
        )
        return direct_run(self.op, entry, [launch], largest, parts, tiling.parts)

    rules = patch_rules.RULES

// Small kernels that move data, diverge, cooperate and go wrong on request.
#include "common.hpp"

template <int kBytes>
DEVICE void copy(u8* to, const u8* from) {
  __builtin_memcpy(__builtin_assume_aligned(to, 2), __builtin_assume_aligned(from, 2), kBytes);
}

#define COPY(kBytes)                                                         \
  KERNEL copy_##kBytes(u8* to, const u8* from, i64 to_step, i64 from_step) { \
    copy<kBytes>(to + THREAD * to_step, from + THREAD * from_step);          \
  }
COPY(2);
COPY(4);
COPY(8);
COPY(12);
COPY(16);

// Two items for each thread, kGap apart, which the compiler pairs into read2 and write2.
template <class T, int kGap>
DEVICE void reverse(T* data) {
  SHARED T tile[kGap + 128];
  const int i = THREAD;
  tile[i] = data[i];
  tile[i + kGap] = data[i + 128];
  barrier();
  data[i] = tile[127 - i];
  data[i + 128] = tile[127 - i + kGap];
}
KERNEL reverse_1(u8* data) { reverse<u8, 128>(data); }
KERNEL reverse_2(u16* data) { reverse<u16, 128>(data); }
KERNEL reverse_4(u32* data) { reverse<u32, 129>(data); }
KERNEL reverse_4_far(u32* data) { reverse<u32, 1024>(data); }
KERNEL reverse_8(u64* data) { reverse<u64, 129>(data); }
KERNEL reverse_8_far(u64* data) { reverse<u64, 1024>(data); }
KERNEL reverse_16(Vector<u32, 4>* data) { reverse<Vector<u32, 4>, 128>(data); }

KERNEL interleave(Vector<u16, 2>* out, const u16* in, const i8* bytes) {
  SHARED u16 tile[128];
  tile[THREAD] = in[THREAD];
  barrier();
  out[THREAD] = {tile[THREAD ^ 1], tile[THREAD ^ 64]};
  out[THREAD + 128] = {in[THREAD ^ 2], u16(bytes[THREAD])};
}

// Bytes through global memory and LDS into both halves of a register, and back out of a high half.
template <class Byte>
DEVICE void widen_bytes(Vector<i16, 2>* out, Byte* high, const Byte* in) {
  SHARED Byte tile[128];
  const Vector<i16, 2> old = out[THREAD];
  tile[THREAD] = old.y;
  high[THREAD] = old.y;
  barrier();
  out[THREAD] = {tile[THREAD ^ 1], tile[THREAD ^ 64]};
  out[THREAD + 128] = {in[THREAD], old.y};
  out[THREAD + 256] = {old.x, in[THREAD ^ 2]};
  out[THREAD + 384] = __builtin_bit_cast(Vector<i16, 2>, tile[THREAD ^ 3] * in[THREAD ^ 4]);
}
KERNEL widen_int8(Vector<i16, 2>* out, i8* high, const i8* in) { widen_bytes(out, high, in); }
KERNEL widen_uint8(Vector<i16, 2>* out, u8* high, const u8* in) { widen_bytes(out, high, in); }

struct Table {
  int* out;
  int values[1001];
};
KERNEL look_up(Table table) {
  static constexpr int kPrimes[] = {2, 3, 5, 7, 11, 13, 17, 19};
  static constexpr u8 kBytes[] = {0, 200, '"', '\\', '\n', ';', 'a', 9, 0};
  const int i = GROUP * 64 + THREAD;
  ((__attribute__((address_space(1))) int*)table.out)[i] =
      table.values[1000 - GROUP] * table.values[i] + kPrimes[i % 7 + 1] * kBytes[i % 9];
}

KERNEL count_locally(u16* counts, const u16* keys) {
  u16 bins[300] = {};
  for (int i = 0; i < 8; ++i) bins[keys[THREAD * 8 + i]] += i + 1;
  counts[THREAD] = bins[keys[THREAD * 8]];
}

KERNEL identify(int* out, int threads) {
  const int y = __builtin_amdgcn_workgroup_id_y(), z = __builtin_amdgcn_workgroup_id_z();
  out[((z * 5 + y) * 7 + GROUP) * threads + THREAD] = ((z * 10 + y) * 10 + GROUP) * 1000 + THREAD;
}

KERNEL collatz(u32* values) {
  u32 value = values[GROUP * 128 + THREAD], steps = 0;
  for (; value != 1; ++steps) value = value % 2 ? 3 * value + 1 : value / 2;
  values[GROUP * 128 + THREAD] = steps;
}

KERNEL cross_lanes(Vector<u32, 8>* out, const u32* in, int lane) {
  const u32 value = in[THREAD];
  const u64 odd = __builtin_amdgcn_ballot_w64(value & 1);
  u32 first_odd = 0;
  if (value & 1) first_odd = __builtin_amdgcn_readfirstlane(value);
  out[THREAD] = {u32(__builtin_popcountll(odd)),
                 u32(__builtin_ctzll(odd)),
                 __builtin_amdgcn_mbcnt_hi(odd >> 32, __builtin_amdgcn_mbcnt_lo(odd, 0)),
                 first_odd,
                 u32(__builtin_amdgcn_readfirstlane(value)),
                 u32(__builtin_amdgcn_readlane(value, lane)),
                 u32(__builtin_amdgcn_ds_bpermute(value % kWaveSize * 4, value)),
                 u32(__builtin_amdgcn_ds_bpermute(THREAD * 4 + 12, value))};
}

// Each workgroup rotates its 256 values, once for each of its rounds. Bit n of `barriers` keeps
// barrier n.
KERNEL rotate(int* values, const int* rounds, int barriers, int distance) {
  SHARED int tile[256];
  int value = values[GROUP * 256 + THREAD];
  for (int round = 0; round < rounds[GROUP]; ++round) {
    tile[THREAD] = value;
    if (barriers & 1) barrier();
    value = tile[(THREAD + distance) % 256];
    if (barriers & 2) barrier();
  }
  values[GROUP * 256 + THREAD] = value;
}

// Each thread writes one byte at its own place, and then reads at another.
KERNEL poke(u8* out, const int* writes, const int* reads, int repeats) {
  extern SHARED u8 bytes[];
  bytes[writes[THREAD]] = THREAD;
  for (int i = 0; i < repeats; ++i) {
    __builtin_amdgcn_wave_barrier();
    out[THREAD] = bytes[reads[i * 128 + THREAD]];
  }
}

KERNEL unset_lds(f32* out, int count) {
  SHARED f32 tile[64];
  if (THREAD < count) tile[THREAD] = 1;
  barrier();
  out[THREAD] = tile[63 - THREAD];
}

KERNEL store_one(f32* out) { out[THREAD] = 1; }

KERNEL spin(volatile int* flag) {
  while (!*(volatile __attribute__((address_space(1))) int*)flag) {
  }
}

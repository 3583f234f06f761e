// NVIDIA primitives, for sm_80 and up.
#pragma once

#define CKREG_DEVICE __device__ __forceinline__
#define CKREG_GLOBAL
// Lets a kernel index its argument at run time without a copy in local memory.
#define CKREG_ARGUMENT const __grid_constant__
// Static shared memory ends at 48 KB, so the launch supplies the bytes.
#define CKREG_LDS(name, bytes) extern __shared__ __align__(128) char name[]
#define CKREG_KERNEL(threads, blocks_per_unit) \
  extern "C" __global__ __launch_bounds__(threads, blocks_per_unit) void

namespace ckreg {

constexpr bool kIsAmd = false;
constexpr int kWaveSize = 32;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vec {
  T items[kCount];
  CKREG_DEVICE T& operator[](int index) { return items[index]; }
  CKREG_DEVICE T operator[](int index) const { return items[index]; }
};

CKREG_DEVICE unsigned thread_idx() { return threadIdx.x; }
CKREG_DEVICE unsigned block_idx() { return blockIdx.x; }

// A kernel that is launched with `overlaps` calls this before it touches memory. Its successor may
// then be set up while it runs.
CKREG_DEVICE void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// A kernel whose last warps have other work says how many threads come before them.
CKREG_DEVICE void block_barrier() {
#if defined(CKREG_BARRIER_THREADS)
  asm volatile("bar.sync 1, %0;" ::"n"(CKREG_BARRIER_THREADS) : "memory");
#else
  __syncthreads();
#endif
}

// See platform_hip.hpp. Here arguments are operands in their own right, and take no registers.
CKREG_DEVICE unsigned thread_afresh() {
  unsigned thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread;
}

CKREG_DEVICE unsigned varying_afresh(unsigned value) { return value; }
CKREG_DEVICE int uniform_afresh(int value) { return value; }

template <class Argument>
CKREG_DEVICE const Argument& afresh(const Argument& argument) {
  return argument;
}

CKREG_DEVICE int uniform(int value) { return value; }
CKREG_DEVICE int shuffle(int value, int lane) { return __shfl_sync(~0u, value, lane); }
CKREG_DEVICE int broadcast(int value, int lane) { return shuffle(value, lane); }
CKREG_DEVICE int leading_zeros(unsigned word) { return __clz(word); }  // of a word that is not 0
CKREG_DEVICE int first_lane(bool condition) { return __ffs(__ballot_sync(~0u, condition)) - 1; }

// The address must be aligned to the whole vector.
template <class T>
CKREG_DEVICE T load_global_wide(const char* base, unsigned offset) {
  return *(const T*)(base + offset);
}

CKREG_DEVICE unsigned lds_address(const char* pointer) { return __cvta_generic_to_shared(pointer); }

// Starts a copy of 16 aligned bytes to LDS, or else of zeros.
CKREG_DEVICE void copy_chunk(unsigned target, const char* source, bool wanted) {
  asm volatile(
      "{ .reg .pred zeros; setp.eq.b32 zeros, %2, 0;"
      "  cp.async.cg.shared.global.L2::128B [%0], [%1], 16, zeros; }" ::"r"(target),
      "l"(source), "r"(int(wanted))
      : "memory");
}

// Zeros follow the first `bytes`. This form takes eight more instructions.
CKREG_DEVICE void copy_part_of_chunk(unsigned target, const char* source, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
               "r"(bytes)
               : "memory");
}

CKREG_DEVICE float f16_to_f32(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

CKREG_DEVICE unsigned pack_f16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

CKREG_DEVICE unsigned pack_bf16(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

CKREG_DEVICE float bits_to_f32(unsigned bits) { return __uint_as_float(bits); }
CKREG_DEVICE unsigned f32_to_bits(float value) { return __float_as_uint(value); }
CKREG_DEVICE double round_to_even(double value) { return rint(value); }

CKREG_DEVICE int dot4(unsigned a, unsigned b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

#if __CUDA_ARCH__ >= 890
#define CKREG_HAS_FP8 1
template <bool kE5M2>
CKREG_DEVICE Vec<float, 2> fp8_to_f32(unsigned word, int pair) {
  const unsigned short bytes = word >> 16 * pair;
  unsigned halves;
  if constexpr (kE5M2)
    asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves) : "h"(bytes));
  else
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(bytes));
  return {f16_to_f32(halves), f16_to_f32(halves >> 16)};
}
#endif

}  // namespace ckreg

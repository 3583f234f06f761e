// The wgmma instruction: a warpgroup multiplies 64 rows by 32 bytes of K by up to 256 columns.
#pragma once

#include <ckreg/element.hpp>

namespace wgmma {

// Operands lie in LDS as boxes of 64 lines of 128 bytes, with the 128-byte swizzle.
constexpr int kBoxLines = 64, kLineBytes = 128, kBoxBytes = kBoxLines * kLineBytes;
constexpr int kSlices = kLineBytes / 32;

// Describes slice `slice` of K, in the boxes that start at chunk `first` of this block's LDS.
template <bool kAlongK>
CKREG_DEVICE unsigned long long describe(unsigned first, int slice) {
  constexpr unsigned long long kSwizzle = 1ULL << 62, kEightLines = 8ULL * kLineBytes / 16 << 32;
  constexpr unsigned kNextBox = kBoxBytes / 16 << 16;
  const unsigned start = first + slice * (kAlongK ? 32 : 16 * kLineBytes) / 16;
  return kSwizzle | kEightLines | (kNextBox + start);
}

CKREG_DEVICE void begin_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
CKREG_DEVICE void end_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kPending>
CKREG_DEVICE void wait_for_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// Keeps the compiler from moving a use of the sums across the wait before it.
template <int kCount>
CKREG_DEVICE void pin(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

// clang-format off
#define WGMMA_NAMES_8 "%0, %1, %2, %3, %4, %5, %6, %7"
#define WGMMA_NAMES_16 WGMMA_NAMES_8 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define WGMMA_NAMES_32 WGMMA_NAMES_16 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define WGMMA_NAMES_64 WGMMA_NAMES_32 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_NAMES_96 WGMMA_NAMES_64 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define WGMMA_NAMES_128 WGMMA_NAMES_96 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define WGMMA_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define WGMMA_16(i) WGMMA_4(i), WGMMA_4(i + 4), WGMMA_4(i + 8), WGMMA_4(i + 12)
#define WGMMA_SUMS_8 WGMMA_4(0), WGMMA_4(4)
#define WGMMA_SUMS_16 WGMMA_16(0)
#define WGMMA_SUMS_32 WGMMA_16(0), WGMMA_16(16)
#define WGMMA_SUMS_64 WGMMA_SUMS_32, WGMMA_16(32), WGMMA_16(48)
#define WGMMA_SUMS_96 WGMMA_SUMS_64, WGMMA_16(64), WGMMA_16(80)
#define WGMMA_SUMS_128 WGMMA_SUMS_96, WGMMA_16(96), WGMMA_16(112)
#define WGMMA_TEXT(...) #__VA_ARGS__
#define WGMMA_EXPANDED(...) WGMMA_TEXT(__VA_ARGS__)
#define WGMMA_ISSUE(cols, count, descriptors, adds_operand)                                     \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, " adds_operand ", 0;"                      \
               "wgmma.mma_async.sync.aligned.m64n" #cols WGMMA_EXPANDED(WGMMA_FORM)             \
               " {" WGMMA_NAMES_##count "}, " descriptors ", adds, 1, 1" WGMMA_TRANSPOSES "; }" \
               : WGMMA_SUMS_##count : "l"(a), "l"(b), "r"(int(adds)))
#if CKREG_BLOCK_SCALES  // fp8, which cannot be transposed
#define WGMMA_TRANSPOSES ""
#else
#define WGMMA_TRANSPOSES ", " WGMMA_EXPANDED(WGMMA_TRANSPOSE_FIRST) ", " WGMMA_EXPANDED(WGMMA_TRANSPOSE_SECOND)
#endif
// clang-format on

// Sum r of a lane is in row lane / 4 + r / 2 % 2 * 8 of its warp's 16, and in column
// r / 4 * 8 + lane % 4 * 2 + r % 2.
template <int kCount>
CKREG_DEVICE void issue(float (&sums)[kCount], unsigned long long a, unsigned long long b,
                        bool adds) {
  if constexpr (kCount == 8)
    WGMMA_ISSUE(16, 8, "%8, %9", "%10");
  else if constexpr (kCount == 16)
    WGMMA_ISSUE(32, 16, "%16, %17", "%18");
  else if constexpr (kCount == 32)
    WGMMA_ISSUE(64, 32, "%32, %33", "%34");
  else if constexpr (kCount == 64)
    WGMMA_ISSUE(128, 64, "%64, %65", "%66");
  else if constexpr (kCount == 96)
    WGMMA_ISSUE(192, 96, "%96, %97", "%98");
  else
    WGMMA_ISSUE(256, 128, "%128, %129", "%130");
}

}  // namespace wgmma

#include <ckreg/value.hpp>

using namespace ckreg;

CKREG_DEVICE char* at(Matrix matrix, long long row, long long col) {
  return matrix.data + (row * matrix.row_stride + col * matrix.col_stride) * ELEMENT::kBytes;
}

CKREG_DEVICE float load_float(const char* address) {
  return to_value<float>(ELEMENT{}, load_global<ELEMENT::Item>(address));
}

CKREG_KERNEL(THREADS, 1)
reglu(Matrix gate, Matrix up, Matrix out, long long rows, long long cols, long long blocks) {
  for (long long row = block_idx(); row < rows; row += blocks)
    for (long long col = thread_idx(); col < cols; col += THREADS) {
      const float x = load_float(at(gate, row, col)), y = load_float(at(up, row, col));
      store_global(at(out, row, col), to_item(ELEMENT{}, (x < 0 ? 0 : x) * y));
    }
}

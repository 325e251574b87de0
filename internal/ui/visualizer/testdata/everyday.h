// Narrow floats in the places where a person meets them.
#include <vector>

#include "lookalikes.h"

using Alias = c10::Half;
typedef uint16_t plain_half;
typedef uint8_t plain_fp8;
struct Quad { int16_t parts[4]; };
struct Misspelt { uint16_t bits; };
struct TooSmall { uint8_t bits; };
struct Layer {
  c10::Float8_e4m3fn weights[2];
  c10::Half scale;
};

void stop(c10::Half argument) {}

int main() {
  c10::Half one{0x3e00};
  const Alias alias = one;
  const c10::Half &reference = one;
  c10::Half array[] = {{0x3e00}, {0xfc00}, {0x0001}, {0x7e00}};
  c10::Half *pointer = array, *null = nullptr;
  std::vector<c10::Half> vector(array, array + 4);
  Layer layer{{{0x7e}, {0x80}}, one};
  c10::Float4_e2m1fn_x2 pairs[] = {{0x21}, {0x7f}};
  plain_half plain[] = {0x3c00, 0xc000};
  const plain_fp8 bytes[2][3] = {{0x38, 0, 0x40}, {0x7e, 0xb8, 0x30}};
  uint8_t text[] = "8@";
  Quad quad{{0x3c00, -0x4000, 0x3800, 0x4400}};
  uint16_t integer = 0x3c00;
  Misspelt misspelt{0x3c00};
  TooSmall small{7};
  c10::BFloat16 replaced{0x3c00};
  ggml_fp16_t ggml = 0x3e00;
  struct { ggml_half d; ggml_half2 dm; } block{0xc000, 0x40003c00};
  int32_t reg = 0xc0003e00;
  stop(one);
}

// The native contenders, built for the CPU that runs them. Each converts n elements, a multiple of 64, `calls` times over.

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

namespace hn = hwy::HWY_NAMESPACE;

namespace {

constexpr hn::ScalableTag<float> floats;
constexpr hn::ScalableTag<uint8_t> bytes;

template <class To>
void Demote(To* dst, const float* src, size_t n) {
  const hn::Rebind<To, decltype(floats)> narrow;
#pragma GCC unroll 4
  for (size_t i = 0; i < n; i += Lanes(floats)) Store(DemoteTo(narrow, Load(floats, src + i)), narrow, dst + i);
}

// For bf16, Highway is quicker when it fills a whole vector.
void DemotePairs(hwy::bfloat16_t* dst, const float* src, size_t n) {
  const hn::ScalableTag<hwy::bfloat16_t> narrow;
#pragma GCC unroll 2
  for (size_t i = 0; i < n; i += Lanes(narrow)) {
    Store(OrderedDemote2To(narrow, Load(floats, src + i), Load(floats, src + i + Lanes(floats))), narrow, dst + i);
  }
}

template <class From>
void Promote(float* dst, const From* src, size_t n) {
  const hn::Rebind<From, decltype(floats)> narrow;
#pragma GCC unroll 4
  for (size_t i = 0; i < n; i += Lanes(floats)) Store(PromoteTo(floats, Load(narrow, src + i)), floats, dst + i);
}

// Move reads and writes as many bytes as a conversion would, and does no other work.
template <size_t kIn, size_t kOut, bool kStream, size_t kAhead>
void Move(uint8_t* dst, const uint8_t* src, size_t n) {
  const size_t lanes = Lanes(bytes);
  for (size_t i = 0; i < n; i += lanes, src += kIn * lanes, dst += kOut * lanes) {
    for (size_t line = 0; kAhead > 0 && line < kIn * lanes; line += 64) hwy::Prefetch(src + kAhead + line);
    auto x = Load(bytes, src);
    for (size_t j = 1; j < kIn; j++) x = Xor(x, Load(bytes, src + j * lanes));
    for (size_t j = 0; j < kOut; j++) kStream ? Stream(x, bytes, dst + j * lanes) : Store(x, bytes, dst + j * lanes);
  }
  if (kStream) hwy::FlushStream();
}

template <class To, class From>
void Repeat(void (*convert)(To*, const From*, size_t), void* dst, const void* src, size_t n, size_t calls) {
  while (calls--) {
    convert(static_cast<To*>(dst), static_cast<const From*>(src), n);
    asm volatile("" ::: "memory");  // or one call could stand for all
  }
}

}  // namespace

#define CONTENDER(name, ...) \
  extern "C" void name(void* dst, const void* src, size_t n, size_t calls) { Repeat(__VA_ARGS__, dst, src, n, calls); }

CONTENDER(highway_f32_f16, Demote<hwy::float16_t>)
CONTENDER(highway_f32_bf16, DemotePairs)
CONTENDER(highway_f16_f32, Promote<hwy::float16_t>)
CONTENDER(highway_bf16_f32, Promote<hwy::bfloat16_t>)

#define LIMITS(in, out)                                        \
  CONTENDER(store_##in##_##out, Move<in, out, false, 0>)       \
  CONTENDER(stream_##in##_##out, Move<in, out, true, 0>)       \
  CONTENDER(near_##in##_##out, Move<in, out, true, 2048>)      \
  CONTENDER(far_##in##_##out, Move<in, out, true, 4096>)       \
  CONTENDER(farthest_##in##_##out, Move<in, out, true, 16384>)

LIMITS(4, 2)
LIMITS(4, 1)
LIMITS(2, 4)
LIMITS(2, 1)
LIMITS(1, 4)
LIMITS(8, 3)  // four values in bf16, and their 6-bit elements

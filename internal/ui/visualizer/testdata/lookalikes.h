// Types with the names and members of the libraries' own, and types of a user's.
#include <cstdint>

#define HOLDER(name, storage, member) struct name { storage member; };
#define PAIR(name, element) struct name { element x, y; };
#define FAMILY(prefix, suffix, one, two, four) \
  HOLDER(prefix##_##suffix, one, __x) HOLDER(prefix##x2_##suffix, two, __x) HOLDER(prefix##x4_##suffix, four, __x)
#define BYTE_FAMILY(prefix, suffix) FAMILY(prefix, suffix, uint8_t, uint16_t, uint32_t)

template <class Derived> struct InBase { uint16_t val; };

namespace onnxruntime {
struct MLFloat16 : InBase<MLFloat16> {};
struct BFloat16 : InBase<BFloat16> {};
HOLDER(Float8E4M3FN, uint8_t, val)
HOLDER(Float8E4M3FNUZ, uint8_t, val)
HOLDER(Float8E5M2, uint8_t, val)
HOLDER(Float8E5M2FNUZ, uint8_t, val)
HOLDER(Float8E8M0, uint8_t, val)
HOLDER(Float6E2M3, uint8_t, val)
HOLDER(Float6E3M2, uint8_t, val)
HOLDER(Float4E2M1x2, uint8_t, val_)
}

namespace Ort {
struct Float16_t : InBase<Float16_t> {};
struct BFloat16_t : InBase<BFloat16_t> {};
HOLDER(Float8E4M3FN_t, uint8_t, value)
HOLDER(Float8E4M3FNUZ_t, uint8_t, value)
HOLDER(Float8E5M2_t, uint8_t, value)
HOLDER(Float8E5M2FNUZ_t, uint8_t, value)
}

namespace c10 {
HOLDER(Half, uint16_t, x)
HOLDER(BFloat16, uint16_t, x)
HOLDER(Float8_e4m3fn, uint8_t, x)
HOLDER(Float8_e4m3fnuz, uint8_t, x)
HOLDER(Float8_e5m2, uint8_t, x)
HOLDER(Float8_e5m2fnuz, uint8_t, x)
HOLDER(Float8_e8m0fnu, uint8_t, x)
HOLDER(Float4_e2m1fn_x2, uint8_t, val_)
}

namespace Eigen {
#ifdef INTEGER_MEMBERS  // as with Microsoft's compiler, which has no _Float16
HOLDER(grandparent, uint16_t, x)
#else
HOLDER(grandparent, _Float16, x)
#endif
struct parent : grandparent {};
struct half : parent {};
HOLDER(bfloat16, uint16_t, value)
}

namespace cutlass {
HOLDER(half_t, uint16_t, storage)
HOLDER(bfloat16_t, uint16_t, storage)
HOLDER(tfloat32_t, uint32_t, storage)
HOLDER(ByteBase, uint8_t, storage)
struct float_e4m3_t : ByteBase {};
struct float_e5m2_t : ByteBase {};
struct float_ue4m3_t : ByteBase {};
struct float_ue8m0_t : ByteBase {};
struct float_e2m3_t : ByteBase {};
struct float_e3m2_t : ByteBase {};
struct float_e2m1_t : ByteBase {};
}

typedef struct { uint16_t bits; } ggml_bf16_t;
typedef uint16_t ggml_fp16_t;
typedef uint16_t ggml_half;
typedef uint32_t ggml_half2;

namespace half::binary16 { HOLDER(f16, uint16_t, __0) }
namespace half::bfloat { HOLDER(bf16, uint16_t, __0) }

struct __half { union { int16_t other; uint16_t __x; }; };
typedef struct { uint16_t x; } __half_raw;
typedef struct { uint16_t x, y; } __half2_raw;
PAIR(__half2, __half)

HOLDER(__nv_bfloat16, uint16_t, __x)
typedef struct { uint16_t x; } __nv_bfloat16_raw;
typedef struct { uint16_t x, y; } __nv_bfloat162_raw;
PAIR(__nv_bfloat162, __nv_bfloat16)
BYTE_FAMILY(__nv_fp8, e4m3)
BYTE_FAMILY(__nv_fp8, e5m2)
BYTE_FAMILY(__nv_fp8, e8m0)
BYTE_FAMILY(__nv_fp6, e2m3)
BYTE_FAMILY(__nv_fp6, e3m2)
FAMILY(__nv_fp4, e2m1, uint8_t, uint8_t, uint16_t)

HOLDER(hip_bfloat16, uint16_t, data)
HOLDER(__hip_bfloat16, uint16_t, __x)
typedef struct { uint16_t x; } __hip_bfloat16_raw;
typedef struct { uint16_t x, y; } __hip_bfloat162_raw;
PAIR(__hip_bfloat162, __hip_bfloat16)
BYTE_FAMILY(__hip_fp8, e4m3)
BYTE_FAMILY(__hip_fp8, e5m2)
BYTE_FAMILY(__hip_fp8, e4m3_fnuz)
BYTE_FAMILY(__hip_fp8, e5m2_fnuz)
BYTE_FAMILY(__hip_fp6, e2m3)
BYTE_FAMILY(__hip_fp6, e3m2)
FAMILY(__hip_fp4, e2m1, uint8_t, uint8_t, uint16_t)

namespace own {
HOLDER(B11, uint8_t, bits)
HOLDER(Scale, uint8_t, bits)
HOLDER(Fixed, int8_t, bits)
HOLDER(Tf32, float, whole)
HOLDER(Single, float, whole)
HOLDER(Größe, uint8_t, maß)
struct Nested { struct { uint8_t bits; } raw; uint8_t after; };
template <class T, int N> struct Packed { T words[N]; };
}

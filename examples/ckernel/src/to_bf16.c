// A float to bfloat16 kernel, and a driver that runs it from one raw file to another:
//
//     to_bf16 x.bin got.bin
//
// Compile with -DTIES_AWAY for a common mistake.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static void to_bf16(uint16_t *dst, const float *src, size_t n) {
    for (size_t i = 0; i < n; i++) {
        uint32_t bits;
        memcpy(&bits, &src[i], sizeof bits);
        if ((bits & 0x7fffffff) > 0x7f800000) {
            dst[i] = bits >> 16 | 0x0040; // a NaN stays one, whatever its payload
            continue;
        }
#ifdef TIES_AWAY
        dst[i] = (bits + 0x8000) >> 16;
#else
        dst[i] = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: to_bf16 IN OUT\n", stderr);
        return 2;
    }
    FILE *in = fopen(argv[1], "rb");
    FILE *out = in ? fopen(argv[2], "wb") : NULL;
    if (!out) {
        perror(argv[in ? 2 : 1]);
        return 2;
    }
    float src[1024];
    uint16_t dst[1024];
    for (size_t n; (n = fread(src, sizeof *src, 1024, in)) > 0;) {
        to_bf16(dst, src, n);
        fwrite(dst, sizeof *dst, n, out);
    }
    return ferror(in) || ferror(out) || fclose(out) ? 2 : 0;
}

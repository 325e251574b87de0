/* Uses the library as its header says, and then misuses it. CI builds this against the release archive, as C and C++. */
#include <math.h>
#include <narrow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void expect(int line, bool holds) {
    if (!holds) {
        fprintf(stderr, "user.c:%d: failed; the last message is: %s\n", line, narrow_message());
        exit(1);
    }
}

#define EXPECT(condition) expect(__LINE__, condition)
#define OK(call) EXPECT((call) == NARROW_OK)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(narrow_message(), words))

static narrow_array array_of(const char *type, const int64_t *shape, size_t rank, void *data, size_t size) {
    narrow_array array = {type, shape, rank, data, size, NULL, 0, NULL, 0};
    return array;
}

static void convert(void) {
    const float x[4] = {1, -2.7f, 464, 1000};
    const narrow_mode saturate = {NULL, true, false, 0, 0}, unknown = {"nearest", false, false, 0, 0};
    uint8_t y[4];
    OK(narrow_convert(y, 4, "e4m3fn", x, sizeof x, "f32", 4, NULL));
    EXPECT(!memcmp(y, "\x38\xc3\x7e\x7f", 4));
    OK(narrow_convert(y, 4, "float8_e4m3fn", x, sizeof x, "f32", 4, &saturate));
    EXPECT(y[3] == 0x7e);
    OK(narrow_convert(y, 2, "e2m1", x, sizeof x, "f32", 4, NULL));
    EXPECT(!memcmp(y, "\xd2\x77", 2));
    OK(narrow_convert(NULL, 0, "bf16", NULL, 0, "f32", 0, NULL));

    FAILS(narrow_convert(y, 4, "bf16", x, sizeof x, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "has 4 bytes");
    FAILS(narrow_convert(y, 4, "e5m2", x, 15, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "the source has 15 bytes");
    FAILS(narrow_convert(y, 4, "e5m2", x, sizeof x, "f32", (size_t)-1, NULL), NARROW_BAD_ARGUMENT, "cannot have");
    FAILS(narrow_convert(y, (size_t)-4, "e5m2", x, sizeof x, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "cannot have");
    FAILS(narrow_convert(NULL, 4, "e5m2", x, sizeof x, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "dst is NULL");
    FAILS(narrow_convert(y, 4, NULL, x, sizeof x, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "to is NULL");
    FAILS(narrow_convert(y, 4, "fp8", x, sizeof x, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "did you mean");
    FAILS(narrow_convert(y, 4, "e5m2", x, sizeof x, "f32", 4, &unknown), NARROW_BAD_ARGUMENT, "unknown rounding");
    FAILS(narrow_convert(y, 4, "f16", y, 4, "e5m2", 2, NULL), NARROW_BAD_ARGUMENT, "overlaps");
    void *sealed = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FAILS(narrow_convert(sealed, 4, "e5m2", x, sizeof x, "f32", 4, NULL), NARROW_BAD_ARGUMENT, "read-only");
}

static void quantize_and_multiply(void) {
    const float e2m1[8] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};
    const int64_t shape[2] = {2, 32}, ragged[2] = {4, 16}, square[2] = {2, 2}, huge[2] = {INT64_MAX, 32};
    float x[64], back[64], sums[4];
    uint8_t elements[32], scales[4];
    for (int i = 0; i < 64; i++) {
        x[i] = e2m1[i % 8] * (i < 32 ? 1 : 8);
    }
    narrow_array src = array_of("f32", shape, 2, x, sizeof x), dst = array_of("f32", shape, 2, back, sizeof back);
    narrow_array q = array_of("mxfp4", shape, 2, elements, sizeof elements);
    narrow_layout layout;
    OK(narrow_layout_of(&q, &layout));
    EXPECT(layout.size == 32 && layout.scales_size == 2 && !strcmp(layout.scale_type, "e8m0"));
    FAILS(narrow_quantize(&q, &src, NULL), NARROW_BAD_ARGUMENT, "2 of scales");
    q.scales = scales;
    q.scales_size = sizeof scales;
    OK(narrow_quantize(&q, &src, NULL));
    EXPECT(!memcmp(elements + 16, "\x10\x32\x54\x76", 4) && scales[0] == 127 && scales[1] == 130);
    OK(narrow_dequantize(&dst, &q));
    EXPECT(!memcmp(back, x, sizeof x));

    narrow_array product = array_of("f32", square, 2, sums, sizeof sums);
    char warnings[200] = "?";
    const narrow_matmul_options exact = {"exact", NULL, 0, 0, warnings, sizeof warnings};
    const narrow_matmul_options gpu = {"h100", NULL, 0, 0, NULL, 0};
    OK(narrow_matmul(&product, &src, &q, &exact));
    EXPECT(sums[0] == 274 && sums[1] == 8 * 274 && sums[3] == 64 * 274 && !warnings[0]);
    const narrow_array fp4 = array_of("e2m1", square, 2, sums, 2);
    OK(narrow_matmul(&fp4, &src, &q, &exact));
    EXPECT(strstr(warnings, "4 sums that e2m1 cannot hold"));
    FAILS(narrow_matmul(&product, &src, &q, &gpu), NARROW_BAD_ARGUMENT, "measurements");
    FAILS(narrow_matmul(&dst, &src, &q, NULL), NARROW_BAD_ARGUMENT, "the product [2 2]");

    const narrow_tolerance near = {0, 0.25, 0, 0, false, false, false};
    narrow_comparison figures;
    OK(narrow_compare(&q, &src, NULL, NULL));
    back[5] += 0.25f;
    FAILS(narrow_compare(&dst, &src, NULL, &figures), NARROW_DIFFERENT, "3.25");
    EXPECT(figures.mismatches == 1 && figures.max_abs_error == 0.25);
    OK(narrow_compare(&dst, &src, &near, NULL));

    q.type = "nvfp4";
    FAILS(narrow_dequantize(&dst, &q), NARROW_BAD_VALUE, "global scale");
    OK(narrow_quantize(&q, &src, NULL));
    EXPECT(q.global_scale == 448.0f * 6 / 48);
    x[9] = NAN;
    FAILS(narrow_quantize(&q, &src, NULL), NARROW_BAD_VALUE, "index 9");
    FAILS(narrow_quantize(&dst, &src, NULL), NARROW_BAD_ARGUMENT, "want a scheme");
    FAILS(narrow_quantize(NULL, &src, NULL), NARROW_BAD_ARGUMENT, "dst is NULL");
    src.shape = ragged;
    FAILS(narrow_quantize(&q, &src, NULL), NARROW_BAD_ARGUMENT, "shape");
    src.shape = huge;
    FAILS(narrow_quantize(&q, &src, NULL), NARROW_BAD_ARGUMENT, "cannot have the shape");
}

static void run_a_shader(void) {
    const char *code = "#version 450\n"
                       "layout(push_constant) uniform Push { float scale; };\n"
                       "layout(binding = 0) buffer X { float x[]; };\n"
                       "void main() { x[gl_GlobalInvocationID.x] *= scale; }\n";
    float x[2] = {1, 3};
    const int64_t length = 2;
    const narrow_binding binding = {"X", array_of("f32", &length, 1, x, sizeof x)};
    const narrow_setting scale = {"scale", "0.5"};
    const uint32_t second[3] = {1, 0, 0};
    char log[9];
    narrow_dispatch dispatch = {{2, 0, 0}, &binding, 1, &scale, 1, 0, false, false, 0, NULL, second, log, sizeof log};
    narrow_shader shader;
    FAILS(narrow_shader_load(code, 30, NULL, &shader), NARROW_BAD_SHADER, "shader:2:");
    OK(narrow_shader_load(code, strlen(code), NULL, &shader));
    OK(narrow_shader_run(shader, &dispatch));
    EXPECT(x[0] == 0.5f && x[1] == 1.5f && !strcmp(log, "shader:4"));
    dispatch.groups[0] = 3;
    FAILS(narrow_shader_run(shader, &dispatch), NARROW_FAULT, "shader:4");
    OK(narrow_shader_free(shader));
    FAILS(narrow_shader_run(shader, &dispatch), NARROW_BAD_ARGUMENT, "no open shader");
    FAILS(narrow_shader_free(shader), NARROW_BAD_ARGUMENT, "not open");
}

static void fork_a_child(void) {
    int status;
    if (fork() == 0) {
        FAILS(narrow_convert(NULL, 0, "bf16", NULL, 0, "f32", 0, NULL), NARROW_FORKED, "forked");
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
}

int main(void) {
    const char *version;
    convert();
    quantize_and_multiply();
    run_a_shader();
    fork_a_child();
    OK(narrow_version(&version));
    puts(version);
}

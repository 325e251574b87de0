/* libnarrow: the small floating-point formats of ML hardware, each value rounded once and the same on every CPU.
 *
 *     cc main.c $(pkg-config --cflags --libs narrow)
 *
 * Memory. The caller owns every buffer and gives its size in bytes. The library keeps no pointer after a call returns.
 * Elements are little-endian and in C order, at any alignment.
 *
 * Types. A type is named as on the command line: a format such as "f32", "bf16" or "e4m3fn", or a scheme such as
 * "nvfp4", which may name its scale rule: "nvfp4:max". FP4 and FP6 are packed, two to a byte and four to three bytes,
 * the first in the low bits; "e2m1:byte" gives each a byte. A source may also be of integers: "i8" to "u64".
 *
 * Errors. A call returns NARROW_OK or a code, and narrow_message() then says what was wrong. What a failed call
 * leaves in its destination is unspecified.
 *
 * Threads. Every function may be called from any number of threads at once. The caller's rounding mode and
 * flush-to-zero switches have no effect. The library holds Go's runtime, so it cannot be unloaded, a signal handler
 * that is installed after it needs SA_ONSTACK, and after fork() every call in the child returns NARROW_FORKED.
 *
 * Options. A struct of options that is all zeros gives the defaults, and so does NULL.
 */
#ifndef NARROW_H
#define NARROW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum narrow_status {
    NARROW_OK = 0,
    NARROW_DIFFERENT = 1,    /* narrow_compare found values outside the tolerance */
    NARROW_BAD_ARGUMENT = 2, /* an unknown name, a NULL, a buffer too small, shapes that do not fit */
    NARROW_BAD_VALUE = 3,    /* a value that the target cannot hold, such as a NaN on its way to NVFP4 */
    NARROW_BAD_SHADER = 4,   /* the shader does not compile or load */
    NARROW_FAULT = 5,        /* the shader went wrong as it ran */
    NARROW_NOT_FOUND = 6,    /* a file is missing */
    NARROW_EXISTS = 7,       /* a file is in the way */
    NARROW_FORKED = 8,       /* this process was forked from one that had loaded the library */
    NARROW_INTERNAL = 9      /* a bug in narrow */
} narrow_status;

/* Returns what this thread's last failed call had to say, in UTF-8. It is never NULL, and lasts until that thread's
 * next call. */
const char *narrow_message(void);

/* Sets *version to a string such as "v1.2.3", which lasts as long as the process. */
narrow_status narrow_version(const char **version);

/* ---- Converting ---- */

typedef struct narrow_mode {
    /* "nearest-even" if NULL; or "nearest-away", "zero", "up", "down", "odd" or "stochastic". */
    const char *rounding;
    /* Overflow and Inf become the largest finite value. Otherwise they give Inf, or NaN in a format that has no Inf. */
    bool saturate;
    /* A result that is subnormal becomes zero. */
    bool flush_subnormals;
    /* Under "stochastic", element i draws from a function of seed and index + i alone. */
    uint64_t seed, index;
} narrow_mode;

/* Converts count elements from one format to another, on the calling thread. The buffers may start at the same
 * address if dst's elements are no wider, and may not overlap otherwise. A NaN is NARROW_BAD_VALUE for a format
 * that has none.
 *
 *     narrow_convert(fp8, sizeof fp8, "e4m3fn", floats, sizeof floats, "f32", 1024, NULL);
 */
narrow_status narrow_convert(void *dst, size_t dst_size, const char *to, const void *src, size_t src_size,
                             const char *from, size_t count, const narrow_mode *mode);

/* ---- Arrays, and quantizing ---- */

/* An array in a format, or in a scheme. For a scheme, the last dimension is the columns of a matrix and all the others
 * are its rows. The value of an element is then element * (its block's scale / global_scale). An array that is only
 * read is never written through data or scales. */
typedef struct narrow_array {
    const char *type; /* here "mxint8" is the scheme */
    const int64_t *shape;
    size_t rank;
    void *data;
    size_t size;

    /* The rest is for a scheme. */
    void *scales; /* one for each block, row by row */
    size_t scales_size;
    const char *scale_type; /* for FP8 and int4: "f32" if NULL, "bf16" or "f16". Other schemes have their own. */
    float global_scale;     /* for NVFP4 alone; narrow_quantize sets it */
} narrow_array;

/* The names last as long as the process. */
typedef struct narrow_layout {
    const char *type;         /* in full, without a scale rule */
    const char *element_type; /* the same, for a format */
    const char *scale_type;   /* NULL for a format */
    size_t size, scales_size; /* the least that the buffers may have */
    size_t scale_rows, scale_cols;
} narrow_layout;

/* Says what buffers an array needs. It reads only type, shape, rank and scale_type. */
narrow_status narrow_layout_of(const narrow_array *array, narrow_layout *layout);

/* Quantizes src, in a format, to dst, in a scheme and of the same shape, on the calling thread. NaN and Inf are
 * NARROW_BAD_VALUE. Of the mode, only rounding, seed and index have an effect. */
narrow_status narrow_quantize(narrow_array *dst, const narrow_array *src, const narrow_mode *mode);

/* Sets dst, in a format, to the values of src, in a scheme and of the same shape, on the calling thread. */
narrow_status narrow_dequantize(const narrow_array *dst, const narrow_array *src);

/* ---- Multiplying ---- */

typedef struct narrow_matmul_options {
    /* "f32" if NULL: fused, in order of k. "exact" rounds once. "v100", "a100", "ada", "h100" and "b200" give the
     * bits of that GPU's tensor cores, and dst is then the accumulator: f32 or f16. */
    const char *accumulate;
    /* What the sums start from, or NULL. It broadcasts to dst's shape. */
    const narrow_array *add;
    /* Under a GPU, the sum moves into a float32 total after every so many products. 0 is never. */
    int promote;
    /* The most threads to use. 0 is one for each core. */
    int threads;
    /* Unless NULL, gets as much as fits of the warnings, a line each, and a final zero. They count the sums that are
     * NaN or Inf, or that a dst in FP4 or FP6 cannot hold. */
    char *warnings;
    size_t warnings_size;
} narrow_matmul_options;

/* Sets dst [..., M, N] to a [..., M, K] times the transpose of b [..., N, K]. Each of a and b is in any format or
 * scheme, and their leading dimensions broadcast. dst may overlap them. */
narrow_status narrow_matmul(const narrow_array *dst, const narrow_array *a, const narrow_array *b,
                            const narrow_matmul_options *options);

/* ---- Comparing ---- */

/* By default values must be equal: any NaN equals any NaN, and +0 differs from -0. A finite value also passes if it
 * is within ulp steps of got's format, or if |got - want| <= atol + rtol * |want|. Integers are compared exactly. */
typedef struct narrow_tolerance {
    double ulp, atol, rtol;
    double min_snr; /* unless 0, the decibels that the whole must reach; alone, it replaces the bound on each value */
    bool allow_signed_zero;
    bool allow_flush; /* a zero may stand for a subnormal */
    bool nan_bits;    /* NaNs must have the same bits */
} narrow_tolerance;

typedef struct narrow_comparison {
    int64_t mismatches;
    double max_ulp, max_abs_error, snr_db;
} narrow_comparison;

/* Compares two arrays of one shape, in any formats or schemes, on all cores. If they differ it returns
 * NARROW_DIFFERENT, and narrow_message() explains as `narrow compare` does. figures may be NULL. */
narrow_status narrow_compare(const narrow_array *got, const narrow_array *want, const narrow_tolerance *tolerance,
                             narrow_comparison *figures);

/* ---- Running a compute shader ---- */

/* A loaded shader. 0 is none. */
typedef uint64_t narrow_shader;

/* A value is text, which is rounded once to the shader's type: "0.5", "true", or "1,2,3,4" for a vector. */
typedef struct narrow_setting {
    const char *name, *value;
} narrow_setting;

typedef struct narrow_shader_options {
    const char *path;       /* names the source in messages; #include looks beside it, and can read any file */
    const char *entry;      /* needed only if there are several entry points */
    const char *accumulate; /* for cooperative matrices, as in narrow_matmul_options */
    int subgroup_size;      /* 32 if 0 */
    const narrow_setting *defines; /* macros */
    size_t define_count;
    const narrow_setting *spec; /* specialization constants, by name or by id */
    size_t spec_count;
} narrow_shader_options;

/* Loads SPIR-V, or compiles GLSL. For text, size leaves out the final zero. */
narrow_status narrow_shader_load(const void *code, size_t size, const narrow_shader_options *options,
                                 narrow_shader *shader);

typedef struct narrow_binding {
    const char *name;   /* of the variable, its block or the block's only member; or a number, as in "0" and "1.2" */
    narrow_array array; /* in a format or of integers, and checked against the shader's type; "u8" binds any bytes */
} narrow_binding;

typedef struct narrow_dispatch {
    uint32_t groups[3]; /* a zero y or z means one */
    const narrow_binding *bindings;
    size_t binding_count;
    const narrow_setting *values; /* push constants, and members of uniform blocks */
    size_t value_count;
    int threads;    /* 0 is one for each core */
    bool check;     /* also find races, uninitialised reads and divergent barriers, slowly */
    bool robust;    /* out of bounds, read zero and drop writes */
    double timeout; /* in seconds; 0 is none */

    const char *trap;      /* unless NULL, stop at the first result of these kinds: "nan,inf,overflow" */
    const uint32_t *trace; /* unless NULL, the x, y and z of an invocation whose statements are logged */
    char *log;             /* unless NULL, gets as much as fits of the trace and of debugPrintfEXT, and a final zero */
    size_t log_size;
} narrow_dispatch;

/* Runs a shader on the CPU. It reads and writes the bound arrays in place. */
narrow_status narrow_shader_run(narrow_shader shader, const narrow_dispatch *dispatch);

/* Freeing 0 does nothing. A run that is under way goes on. */
narrow_status narrow_shader_free(narrow_shader shader);

#ifdef __cplusplus
}
#endif

#endif

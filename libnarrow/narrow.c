/* The entry points. Each does what cannot be done from inside Go, and then calls its twin there. */
#include <pthread.h>
#include <stdlib.h>

#include "_cgo_export.h"

/* Go takes for granted that arithmetic rounds to nearest, keeps subnormals and never traps. */
#ifdef __x86_64__
/* fenv.h would also save the x87 unit, which Go does not use, and which takes longer than a short call. */
#include <xmmintrin.h>
typedef unsigned environment;
enum { DEFAULT_MXCSR = 0x1f80 };

static void use_default_environment(environment *saved) {
    *saved = _mm_getcsr();
    _mm_setcsr(DEFAULT_MXCSR);
}

static void restore_environment(const environment *saved) { _mm_setcsr(*saved); }
#else
#include <fenv.h>
typedef fenv_t environment;

static void use_default_environment(environment *saved) {
    fegetenv(saved);
    fesetenv(FE_DFL_ENV);
}

static void restore_environment(const environment *saved) { fesetenv(saved); }
#endif

static bool is_forked;
static pthread_key_t message_key;
static environment loaders_environment;

static void note_fork(void) { is_forked = true; }

/* Go's threads inherit the floating-point environment of the thread that loads the library, which may flush
 * subnormals. This runs before Go's runtime starts, and after_go once it has made its first thread. */
__attribute__((constructor(101))) static void before_go(void) {
    pthread_key_create(&message_key, free);
    pthread_atfork(NULL, NULL, note_fork);
    use_default_environment(&loaders_environment);
}

__attribute__((constructor)) static void after_go(void) { restore_environment(&loaders_environment); }

void narrow_set_message(char *message) {
    free(pthread_getspecific(message_key));
    pthread_setspecific(message_key, message);
}

const char *narrow_message(void) {
    if (is_forked) {
        return "libnarrow cannot run in a process that was forked after it was loaded; call exec, or load it after the fork";
    }
    const char *message = pthread_getspecific(message_key);
    return message ? message : "";
}

/* A forked child has none of Go's threads, so a call would wait for them for ever. */
#define RETURN_FROM_GO(call)           \
    if (is_forked) {                   \
        return NARROW_FORKED;          \
    }                                  \
    environment callers;               \
    use_default_environment(&callers); \
    narrow_status status = call;       \
    restore_environment(&callers);     \
    return status

/* cgo cannot declare a parameter const. */
#define IN(pointer) ((void *)(pointer))

narrow_status narrow_version(const char **version) { RETURN_FROM_GO(narrowGoVersion(IN(version))); }

narrow_status narrow_convert(void *dst, size_t dst_size, const char *to, const void *src, size_t src_size,
                             const char *from, size_t count, const narrow_mode *mode) {
    RETURN_FROM_GO(narrowGoConvert(dst, dst_size, IN(to), IN(src), src_size, IN(from), count, IN(mode)));
}

narrow_status narrow_layout_of(const narrow_array *array, narrow_layout *layout) {
    RETURN_FROM_GO(narrowGoLayoutOf(IN(array), layout));
}

narrow_status narrow_quantize(narrow_array *dst, const narrow_array *src, const narrow_mode *mode) {
    RETURN_FROM_GO(narrowGoQuantize(dst, IN(src), IN(mode)));
}

narrow_status narrow_dequantize(const narrow_array *dst, const narrow_array *src) {
    RETURN_FROM_GO(narrowGoDequantize(IN(dst), IN(src)));
}

narrow_status narrow_matmul(const narrow_array *dst, const narrow_array *a, const narrow_array *b,
                            const narrow_matmul_options *options) {
    RETURN_FROM_GO(narrowGoMatmul(IN(dst), IN(a), IN(b), IN(options)));
}

narrow_status narrow_compare(const narrow_array *got, const narrow_array *want, const narrow_tolerance *tolerance,
                             narrow_comparison *figures) {
    RETURN_FROM_GO(narrowGoCompare(IN(got), IN(want), IN(tolerance), figures));
}

narrow_status narrow_shader_load(const void *code, size_t size, const narrow_shader_options *options,
                                 narrow_shader *shader) {
    RETURN_FROM_GO(narrowGoShaderLoad(IN(code), size, IN(options), shader));
}

narrow_status narrow_shader_run(narrow_shader shader, const narrow_dispatch *dispatch) {
    RETURN_FROM_GO(narrowGoShaderRun(shader, IN(dispatch)));
}

narrow_status narrow_shader_free(narrow_shader shader) { return narrow_handle_close(shader); }

narrow_status narrow_convert_objects(const char *dst, const char *src, const narrow_route *route,
                                     const narrow_mode *mode) {
    void *out = *(void *const *)(dst + route->data_offset), *in = *(void *const *)(src + route->data_offset);
    return narrow_convert(out, route->dst_size, route->to, in, route->src_size, route->from, route->count, mode);
}

narrow_status narrow_job_start(const char *kind, const char *request, const narrow_array *arrays, size_t count,
                               uint64_t *job) {
    RETURN_FROM_GO(narrowGoJobStart(IN(kind), IN(request), IN(arrays), count, job));
}

narrow_status narrow_job_wait(uint64_t job, int milliseconds) { RETURN_FROM_GO(narrowGoJobWait(job, milliseconds)); }

narrow_status narrow_handle_close(uint64_t handle) { RETURN_FROM_GO(narrowGoHandleClose(handle)); }

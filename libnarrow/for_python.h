/* The calls that only the Python package makes. They may change in any release; internal/binding describes them. */
#ifndef NARROW_FOR_PYTHON_H
#define NARROW_FOR_PYTHON_H

#include "narrow.h"

/* What narrow_convert takes beside addresses and a mode, and where an object of numpy points to its data. */
typedef struct {
    const char *to, *from;
    size_t dst_size, src_size, count, data_offset;
} narrow_route;

/* narrow_convert for two arrays of numpy. To ask for their addresses in Python would take longer than a short call,
 * since an audit hook, which transformers brings, runs at each id() and each ctypes object made from an address. */
narrow_status narrow_convert_objects(const char *dst, const char *src, const narrow_route *route,
                                     const narrow_mode *mode);

/* The arrays' buffers are in use until the job is closed. */
narrow_status narrow_job_start(const char *kind, const char *request, const narrow_array *arrays, size_t count,
                               uint64_t *job);

/* The reply is left for narrow_message. */
narrow_status narrow_job_wait(uint64_t job, int milliseconds);

narrow_status narrow_handle_close(uint64_t handle);

/* For Go: takes a string from malloc as the calling thread's message. */
void narrow_set_message(char *message);

#endif

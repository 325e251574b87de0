/* The calls that only the Python package makes. They may change in any release; internal/binding describes them. */
#ifndef NARROW_FOR_PYTHON_H
#define NARROW_FOR_PYTHON_H

#include "narrow.h"

/* The arrays' buffers are in use until the job is closed. */
narrow_status narrow_job_start(const char *kind, const char *request, const narrow_array *arrays, size_t count,
                               uint64_t *job);

/* The reply is left for narrow_message. */
narrow_status narrow_job_wait(uint64_t job, int milliseconds);

narrow_status narrow_handle_close(uint64_t handle);

/* For Go: takes a string from malloc as the calling thread's message. */
void narrow_set_message(char *message);

#endif

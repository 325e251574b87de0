#ifndef GUARDED
#define GUARDED __LINE__
int guarded() { return __LINE__; }
#endif

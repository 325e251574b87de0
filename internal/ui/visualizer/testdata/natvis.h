// What the C++ made from a natvis file prints with.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define INTEGER_MEMBERS
#include "lookalikes.h"

void put(const char *text) { std::fputs(text, stdout); }

// Prints the bits of x, for the test to turn into digits.
void number(double x) {
  unsigned long long bits;
  std::memcpy(&bits, &x, sizeof x);
  std::printf("<%016llx>", bits);
}

void row(const char *name, bool x, bool) { std::printf("  %s = %s\n", name, x ? "true" : "false"); }
void row(const char *name, double x, bool) { std::printf("  %s = %.17g\n", name, x); }
void row(const char *name, int x, bool hex) { std::printf(hex ? "  %s = 0x%x\n" : "  %s = %d\n", name, x); }
void row(const char *name, unsigned x, bool hex) { std::printf(hex ? "  %s = 0x%x\n" : "  %s = %u\n", name, x); }

// Prints an entry for each of the next words on stdin.
template <class Entry> void show(int count) {
  for (unsigned long long word; count--;) {
    if (std::fread(&word, sizeof word, 1, stdin) != 1) std::abort();
    Entry entry;
    std::memcpy(&entry, &word, sizeof entry);
    entry.print();
  }
}

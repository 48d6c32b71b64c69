// Preloaded before the fabric simulator, this adds a byte to the file TALLY for each MAD that a
// program sends.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { first_simulated_descriptor = 1024, mad_size = 256 };

static int tally;

__attribute__((constructor)) static void open_tally(void) {
  tally = fileno(fopen(getenv("TALLY"), "a"));
}

ssize_t write(int descriptor, const void* buffer, size_t size) {
  ssize_t (*next)(int, const void*, size_t) = dlsym(RTLD_NEXT, "write");
  if (descriptor >= first_simulated_descriptor && size > mad_size) next(tally, ".", 1);
  return next(descriptor, buffer, size);
}

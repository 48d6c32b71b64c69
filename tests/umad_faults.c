// Preloaded before the fabric simulator, this plays what the kernel and a card do and ibsim does
// not. UMAD_FAULT chooses it:
//   needs_grh      every address without a GRH is rejected, as on some virtual ports
//   no_smi         every subnet query is rejected, as on a function that may send none
//   mute           the same, and performance queries get no answer, as from failed firmware
//   busy_manager   every answer to SMInfo has the status "busy"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { first_simulated_descriptor = 1024, mad_size = 256, performance_class = 4, sm_info = 0x20 };

static bool plays(const char* fault) { return strcmp(getenv("UMAD_FAULT"), fault) == 0; }

ssize_t write(int descriptor, const void* buffer, size_t size) {
  ssize_t (*next)(int, const void*, size_t) = dlsym(RTLD_NEXT, "write");
  if (descriptor < first_simulated_descriptor || size <= mad_size)
    return next(descriptor, buffer, size);
  const ib_mad_addr_t* address = &((const ib_user_mad_t*)buffer)->addr;
  const bool is_smp = ((const unsigned char*)buffer)[size - mad_size + 1] != performance_class;
  const bool has_gid = address->grh_present && address->gid[0] == 0xfe && address->gid[15] != 0;
  if (plays("needs_grh") ? !has_gid : is_smp && (plays("no_smi") || plays("mute"))) {
    errno = EINVAL;
    return -1;
  }
  return plays("mute") ? (ssize_t)size : next(descriptor, buffer, size);
}

ssize_t read(int descriptor, void* buffer, size_t size) {
  ssize_t (*next)(int, void*, size_t) = dlsym(RTLD_NEXT, "read");
  const ssize_t length = next(descriptor, buffer, size);
  if (descriptor >= first_simulated_descriptor && length > mad_size && plays("busy_manager")) {
    unsigned char* mad = (unsigned char*)buffer + length - mad_size;
    if (mad[17] == sm_info) mad[5] = 1;
  }
  return length;
}

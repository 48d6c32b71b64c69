// Preloaded before the fabric simulator, this shows every MAD that a program sends to the responder
// at the socket RESPONDER (tests/responder.py). ibsim gives NVIDIA's MADs back unanswered, and the
// responder's answer then takes their place.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <infiniband/umad.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { first_simulated_descriptor = 1024, mad_size = 256, vendor_class = 0x0a, id_offset = 12 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
// By the last byte of the transaction's id.
static struct answer {
  unsigned char mad[mad_size];
  ssize_t size;
} answers[256];

// The simulator's library joins the fabric at the first look into /sys/class/infiniband*, and dies
// if two threads look at once. With JOIN_AT_START it joins before there is a second thread.
__attribute__((constructor)) static void join_at_start(void) {
  if (!getenv("JOIN_AT_START")) return;
  unsetenv("JOIN_AT_START");  // the fabric has no room for the program's helpers
  DIR* devices = opendir("/sys/class/infiniband");
  if (devices) closedir(devices);
}

// Sends the LID and the MAD. An answer of no bytes is silence.
static void ask_responder(const ib_user_mad_t* request, const unsigned char* mad) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  strncpy(address.sun_path + 1, getenv("RESPONDER"), sizeof address.sun_path - 2);
  const socklen_t length =
      offsetof(struct sockaddr_un, sun_path) + 1 + strlen(address.sun_path + 1);
  unsigned char message[2 + mad_size];
  memcpy(message, &request->addr.lid, 2);
  memcpy(message + 2, mad, mad_size);

  struct answer answer;
  const int line = socket(AF_UNIX, SOCK_SEQPACKET, 0);
  if (connect(line, (struct sockaddr*)&address, length) < 0 ||
      send(line, message, sizeof message, 0) < 0)
    abort();
  answer.size = recv(line, answer.mad, mad_size, 0);
  close(line);
  if (mad[1] != vendor_class) return;
  pthread_mutex_lock(&mutex);
  answers[mad[id_offset + 3]] = answer;
  pthread_mutex_unlock(&mutex);
}

ssize_t write(int descriptor, const void* buffer, size_t size) {
  ssize_t (*next)(int, const void*, size_t) = dlsym(RTLD_NEXT, "write");
  if (descriptor >= first_simulated_descriptor && size > mad_size)
    ask_responder(buffer, (const unsigned char*)buffer + size - mad_size);
  return next(descriptor, buffer, size);
}

ssize_t read(int descriptor, void* buffer, size_t size) {
  ssize_t (*next)(int, void*, size_t) = dlsym(RTLD_NEXT, "read");
  ssize_t length = next(descriptor, buffer, size);
  if (descriptor < first_simulated_descriptor || length <= mad_size) return length;
  unsigned char* mad = (unsigned char*)buffer + length - mad_size;
  pthread_mutex_lock(&mutex);
  const struct answer* answer = &answers[mad[id_offset + 3]];
  if (mad[1] == vendor_class && answer->size > 0) {
    ((ib_user_mad_t*)buffer)->status = 0;
    memcpy(mad, answer->mad, answer->size);
    length -= mad_size - answer->size;
  }
  pthread_mutex_unlock(&mutex);
  return length;
}

// ibsim answers every MAD, but on a busy machine later than a card's own port is given.
int poll(struct pollfd* descriptors, nfds_t count, int timeout) {
  int (*next)(struct pollfd*, nfds_t, int) = dlsym(RTLD_NEXT, "poll");
  const int is_simulated = count == 1 && descriptors->fd >= first_simulated_descriptor;
  return next(descriptors, count, is_simulated && timeout > 0 ? 30000 : timeout);
}

// mstlink is unpacked and not installed, so its register database is under MSTFLINT.
FILE* fopen(const char* path, const char* mode) {
  FILE* (*next)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen");
  char moved[4096];
  if (!getenv("MSTFLINT") || strstr(path, "/usr/share/mstflint/") != path) return next(path, mode);
  snprintf(moved, sizeof moved, "%s%s", getenv("MSTFLINT"), path);
  return next(moved, mode);
}

FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

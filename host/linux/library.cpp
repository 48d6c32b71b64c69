#include "host/linux/library.h"

#include <dlfcn.h>

namespace ibmedic {

Library::Library(const char* file) : file_(file), handle_(::dlopen(file, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) outcome_ = Error{Cause::absent, file_ + " is missing: " + ::dlerror()};
}

Library::~Library() {
  if (handle_ != nullptr && !outcome_) ::dlclose(handle_);
}

void* Library::find(const char* name) {
  if (!outcome_) return nullptr;
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) outcome_ = Error{Cause::absent, file_ + " lacks the function " + name};
  return address;
}

}  // namespace ibmedic

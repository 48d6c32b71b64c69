#pragma once

#include <mutex>
#include <string>

#include "base/result.h"

namespace ibmedic {

// A shared library that is loaded at run time. It stays loaded for good if all its functions were
// found, and is closed again otherwise.
class Library {
 public:
  explicit Library(const char* file);
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  template <class Function>
  void bind(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(find(name));
  }
  const Outcome& outcome() const { return outcome_; }

 private:
  void* find(const char* name);

  std::string file_;
  void* handle_;
  Outcome outcome_ = done;
};

// `Functions` is a struct of function pointers, with a `file` and a bind(Library&).
template <class Functions>
Result<const Functions*> load_functions() {
  static std::mutex mutex;
  static Functions functions;
  static bool loaded = false;
  const std::lock_guard lock(mutex);
  if (!loaded) {
    Library library(Functions::file);
    functions.bind(library);
    if (!library.outcome()) return library.outcome().error();
    loaded = true;
  }
  return &functions;
}

}  // namespace ibmedic

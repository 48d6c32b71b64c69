#pragma once

#include "collectors/kernel_query.h"

namespace ibmedic {

// Tracks whether a library that is loaded at run time, such as libibverbs, is installed. A missing
// one is looked for again from time to time.
class LibraryWatch {
 public:
  explicit LibraryWatch(std::string name) : name_(std::move(name)) {}

  bool follow(Files& files, const Round& round, const std::function<Outcome()>& load) {
    if (problem_.is("") || !retry_.due(round, round.settings->slow_period)) return problem_.is("");
    problem_ = ask_kernel(files.host(), name_, [&]() -> Result<std::string> {
      const Outcome loaded = load();
      return loaded ? "" : loaded.error().message;
    });
    if (!problem_.or_empty().empty()) files.remark(*problem_);
    return problem_.is("");
  }

  void store(Snapshot& snapshot) const {
    if (problem_) snapshot.libraries[name_] = *problem_;
  }

 private:
  std::string name_;
  Reading<std::string> problem_;
  Refresh retry_;
};

}  // namespace ibmedic

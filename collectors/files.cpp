#include "collectors/files.h"

#include "host/nested_directory.h"

namespace ibmedic {
namespace {

constexpr Duration first_pause = 20s;
constexpr Duration longest_pause = 30min;

std::string path_from(const std::string& start, const std::string& relative_path) {
  if (!relative_path.starts_with("../")) return start + "/" + relative_path;
  return start.substr(0, start.rfind('/')) + relative_path.substr(2);
}

}  // namespace

Reading<std::string> parse_label(std::string_view text) {
  if (trim(text).empty()) return Error{Cause::absent, "it is empty"};
  return printable(trim(text));
}

Reading<std::string> Files::label(const std::string& path) { return parse(path, parse_label); }

Reading<std::string> Files::link_name(const std::string& path) {
  return noted(host_->read_link(path)).then([](const std::string& target) {
    return parse_label(base_name(target));
  });
}

struct Attributes::Failure {
  std::string name;
  Error error;
  Duration next_try{};
  Duration next_pause{};
};

Attributes::Attributes(Files& files, const std::string& path)
    : files_(files), directory_(files.host().hold(path)) {}

Attributes::Attributes(Attributes& start, const std::string& relative_path)
    : Attributes(start.files_, path_from(start.path(), relative_path)) {
  if (auto* nested = dynamic_cast<NestedDirectory*>(directory_.get()))
    nested->reach_from(*start.directory_, relative_path);
}

Attributes::~Attributes() = default;

Reading<bool> Attributes::refresh(const Instant& now) {
  now_ = now.steady;
  const std::uint64_t identity = directory_->identity();
  auto changed = files_.noted(directory_->refresh());
  if (directory_->identity() != identity) forget_failures();
  return changed;
}

void Attributes::forget_failures() { failures_.clear(); }

void Attributes::forget_failure(const std::string& name) {
  std::erase_if(failures_, [&](const Failure& failure) { return failure.name == name; });
}

Reading<std::string_view> Attributes::read(const std::string& name) {
  for (const Failure& failure : failures_) {
    if (failure.name == name && now_ < failure.next_try) return failure.error;
  }
  auto text = files_.noted(directory_->read(name));
  if (text && trim(*text).starts_with("N/A")) {
    text = Error{Cause::absent, "the device does not count it"};
    note_failure(name, text.error());
  } else if (text.failed() && text.error().cause != Cause::invalid) {
    note_failure(name, text.error());
  } else {
    forget_failure(name);
  }
  return text;
}

// A single failure may be transient, so the file is tried again at once. Pauses start with the
// second.
void Attributes::note_failure(const std::string& name, const Error& error) {
  for (Failure& failure : failures_) {
    if (failure.name != name) continue;
    failure = {name, error, now_ + failure.next_pause,
               std::min(failure.next_pause * 2, longest_pause)};
    return;
  }
  failures_.push_back({name, error, now_, first_pause});
}

}  // namespace ibmedic

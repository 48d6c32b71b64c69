#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "host/host.h"
#include "model/reading.h"

namespace ibmedic {

// A reader reads the host's files through this class. It records each failed read, so that every
// one is counted and logged.
class Files {
 public:
  explicit Files(std::shared_ptr<Host> host) : host_(std::move(host)) {}

  Host& host() { return *host_; }

  template <class T>
  Reading<T> noted(Reading<T> reading) {
    if (reading.failed()) problems_.push_back(reading.error());
    return reading;
  }

  // Parses what was read from `path`, and names the file in an error.
  template <class Text, class Parser>
  auto parsed(const Reading<Text>& text, std::string_view path, Parser parser) {
    auto value = text.then(parser);
    if (text && !value) value = value.error().within(path);
    return noted(std::move(value));
  }

  template <class Parser>
  auto parse(const std::string& path, Parser parser, std::size_t limit = attribute_limit) {
    return parsed(host_->read(path, limit), path, parser);
  }

  // The same for a file that stays open. The directory must have been refreshed in this round.
  template <class Parser>
  auto parse(HeldDirectory& directory, const std::string& name, Parser parser) {
    return parsed_entry(noted(directory.read(name)), directory, name, parser);
  }

  // Reads a one-line file as text that is safe in a metric's label. An empty file counts as absent.
  Reading<std::string> label(const std::string& path);
  Reading<Strings> list(const std::string& path) { return noted(host_->list(path)); }
  Reading<std::string> link_name(const std::string& path);

  // Logs a message for the operator without counting a failed read.
  void remark(std::string message) { problems_.push_back({Cause::absent, std::move(message)}); }

  std::vector<Error> take_problems() { return std::exchange(problems_, {}); }

 private:
  friend class Attributes;

  // Unlike parsed(), it puts the path together only for an error.
  template <class Parser>
  auto parsed_entry(const Reading<std::string_view>& text, const HeldDirectory& directory,
                    const std::string& name, Parser parser) {
    using Value = std::invoke_result_t<Parser, std::string_view>;
    if (!text) return Value(text.error());
    Value value = parser(*text);
    if (value) return value;
    return noted(Value(value.error().within(directory.path() + "/" + name)));
  }

  std::shared_ptr<Host> host_;
  std::vector<Error> problems_;
};

// The files of a sysfs directory that is read in every collection. A file that keeps failing is
// read less and less often, since each try can cost a firmware command and a line in the kernel
// log.
class Attributes {
 public:
  Attributes(Files& files, const std::string& path);
  // For a directory whose path is relative to `start`. That must outlive this object, and must be
  // refreshed before it in each round.
  Attributes(Attributes& start, const std::string& relative_path);
  ~Attributes();

  Files& files() { return files_; }
  const std::string& path() const { return directory_->path(); }
  HeldDirectory& directory() { return *directory_; }

  // Starts a round of reads. Returns true if the directory is new or has changed.
  Reading<bool> refresh(const Instant& now);

  template <class Parser>
  auto parse(const std::string& name, Parser parser) {
    return files_.parsed_entry(read(name), *directory_, name, parser);
  }

  // These end the pause of all failing files, or of one, so that the next read tries again.
  void forget_failures();
  void forget_failure(const std::string& name);

 private:
  struct Failure;

  Reading<std::string_view> read(const std::string& name);
  void note_failure(const std::string& name, const Error& error);

  Files& files_;
  std::unique_ptr<HeldDirectory> directory_;
  std::vector<Failure> failures_;
  Duration now_{};
};

Reading<std::string> parse_label(std::string_view text);

}  // namespace ibmedic

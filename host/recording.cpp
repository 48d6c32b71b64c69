#include "host/recording.h"

#include <fmt/core.h>

#include <thread>

#include "base/stored.h"
#include "host/windows_facts.h"

namespace ibmedic {
namespace {

constexpr std::string_view pending = "pending";
constexpr std::size_t name_limit = 1024;
// A capture keeps only what was taken from a file, which is far less than this. The parsers count
// on the limits of the files, and can take many times the memory of their text.
constexpr std::size_t recorded_answer_limit = 8 * mebibyte;

// JSON can hold only UTF-8, while a host's files can hold any bytes. Percent escapes keep a capture
// readable, which Base64 would not. They differ from a URL's, so no library writes them.
std::string escaped(std::string_view bytes) {
  std::string text;
  for (const char letter : bytes) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = (byte >= ' ' && byte < 0x7f && byte != '%') || byte == '\n' || byte == '\t';
    text += plain ? std::string(1, letter) : fmt::format("%{:02x}", byte);
  }
  return text;
}

std::string unescaped(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_escape = text[at] == '%' && at + 2 < text.size();
    bytes +=
        is_escape ? static_cast<char>(parse_hex(text.substr(at + 1, 2)).value_or('?')) : text[at];
    if (is_escape) at += 2;
  }
  return bytes;
}

// A slash separates the names, since no file name can hold one.
Result<std::string> names_to_text(const Strings& names) { return join(names, "/"); }

Result<Strings> names_from_text(const std::string& text) {
  if (static_cast<std::size_t>(std::count(text.begin(), text.end(), '/')) >= directory_limit)
    return invalid(fmt::format("more than {} entries", directory_limit));
  Strings names;
  for (const std::string_view name : split(text, '/')) {
    // No real system has a name this long. It is refused because the regex of the device filter
    // uses more stack for each byte of a name.
    if (name.size() > name_limit) return invalid("an entry's name is too long");
    if (!name.empty()) names.emplace_back(name);
  }
  std::sort(names.begin(), names.end(), natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Result<std::string> status_to_text(const FileStatus& status) {
  return fmt::format("{} {} {}", status.is_directory ? "directory" : "file", status.size,
                     status.modified.time_since_epoch().count());
}

Result<FileStatus> status_from_text(const std::string& text) {
  const auto words = split_words(text);
  if (words.size() != 3) return invalid("not a file's status");
  constexpr std::int64_t limit = std::int64_t{1} << 50;
  return FileStatus{
      words[0] == "directory", parse_decimal(words[1]).value_or(0),
      WallTime(Duration(std::clamp(parse_signed(words[2]).value_or(0), -limit, limit)))};
}

class RecordedHost : public Host {
 public:
  explicit RecordedHost(std::shared_ptr<const Recording> recording)
      : recording_(std::move(recording)) {}

  Instant now() override { return recording_->taken_at; }
  Result<std::string> extract(const std::string& path, const Extractor& /*extractor*/) override {
    return answer("read", path);
  }
  Result<Strings> list(const std::string& path) override {
    return answer("list", path).then([&](const std::string& text) {
      auto names = names_from_text(text);
      return names ? std::move(names) : Result<Strings>(names.error().within(path));
    });
  }
  Result<std::string> read_link(const std::string& path) override { return answer("link", path); }
  Result<FileStatus> status(const std::string& path) override {
    return answer("status", path).then(status_from_text);
  }
  Result<std::string> ask(const std::string& topic, const Question& /*question*/) override {
    return answer("ask", topic);
  }
  bool keeps_answers() const override { return true; }

 private:
  Result<std::string> answer(const std::string& verb, const std::string& subject) const {
    const auto found = recording_->answers.find(escaped(verb + " " + subject));
    if (found == recording_->answers.end())
      return Error{Cause::absent, verb == "ask" ? "" : subject + ": No such file or directory"};
    const auto& [text, cause] = found->second;
    if (text.size() > recorded_answer_limit) {
      return invalid(fmt::format("{}: its record is larger than the limit of {} MiB", subject,
                                 recorded_answer_limit / mebibyte));
    }
    if (cause.empty()) return unescaped(text);
    // A call that hung during the capture hangs here too. The question for the platform is the
    // exception, because it is asked before any deadline could end the wait.
    while (cause == pending && subject != windows::platform_topic) std::this_thread::sleep_for(24h);
    for (const Cause known : {Cause::absent, Cause::denied, Cause::invalid, Cause::timed_out}) {
      if (name_of(known) == cause) return Error{known, unescaped(text)};
    }
    return failure(unescaped(text));
  }

  std::shared_ptr<const Recording> recording_;
};

}  // namespace

void describe(Fields& fields, Recording::Answer& answer) {
  fields("text", answer.text);
  fields("error", answer.cause);
}

void describe(Fields& fields, Recording& recording) {
  fields.required("taken_at", recording.taken_at);
  fields.required("answers", recording.answers);
}

RecordingHost::RecordingHost(std::shared_ptr<Host> host)
    : host_(std::move(host)), taken_at_(host_->now()) {}

Recording RecordingHost::recording() {
  const std::lock_guard lock(mutex_);
  return {taken_at_, answers_};
}

Result<std::string> RecordingHost::record(const std::string& key, const Question& question) {
  std::unique_lock lock(mutex_);
  answers_[escaped(key)] = {.cause = std::string(pending)};
  lock.unlock();
  auto answer = question();
  lock.lock();
  if (answer) {
    answers_[escaped(key)] = {escaped(*answer)};
  } else if (answer.absent() && !key.starts_with("ask ")) {
    answers_.erase(escaped(key));
  } else {
    answers_[escaped(key)] = {escaped(answer.error().message),
                              std::string(name_of(answer.error().cause))};
  }
  return answer;
}

Result<std::string> RecordingHost::extract(const std::string& path, const Extractor& extractor) {
  return record("read " + path, [&] { return host_->extract(path, extractor); });
}

Result<Strings> RecordingHost::list(const std::string& path) {
  return record("list " + path, [&] { return host_->list(path).then(names_to_text); })
      .then(names_from_text);
}

Result<std::string> RecordingHost::read_link(const std::string& path) {
  return record("link " + path, [&] { return host_->read_link(path); });
}

Result<FileStatus> RecordingHost::status(const std::string& path) {
  return record("status " + path, [&] { return host_->status(path).then(status_to_text); })
      .then(status_from_text);
}

Result<std::string> RecordingHost::ask(const std::string& topic, const Question& question) {
  return record("ask " + topic, [&] { return host_->ask(topic, question); });
}

std::shared_ptr<Host> open_recorded_host(std::shared_ptr<const Recording> recording) {
  return std::make_shared<RecordedHost>(std::move(recording));
}

}  // namespace ibmedic

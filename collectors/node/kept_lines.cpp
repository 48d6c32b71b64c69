#include "collectors/node/kept_lines.h"

#include <fmt/core.h>

#include "host/host.h"
#include "host/state_file.h"

namespace ibmedic {

void describe(Fields& fields, KeptLines::Line& line) {
  fields("stamp", line.stamp);
  fields("text", line.text);
}

namespace {

struct KeptDocument {
  static constexpr int format_version = 1;
  std::string boot_id;
  std::vector<KeptLines::Line> lines;  // oldest first
};
void describe(Fields& fields, KeptDocument& document) {
  fields("boot_id", document.boot_id);
  fields("lines", document.lines);
}

StateFile<KeptDocument> kept_lines_file(const std::string& directory) {
  return {directory + "/kernel_log.json", {.size_limit = mebibyte}};
}

bool tells_of_trouble(const KernelEvent& event) {
  return event.rule->kind != KernelEventKind::start && event.rule->cable != CableState::plugged;
}

}  // namespace

KeptLines::KeptLines(std::string state_directory, std::string boot_id)
    : directory_(std::move(state_directory)), boot_id_(std::move(boot_id)) {}

std::string KeptLines::restore(std::string_view log) {
  KeptDocument document =
      can_store() ? kept_lines_file(directory_).load().or_empty() : KeptDocument();
  if (document.boot_id == boot_id_) stored_ = std::move(document.lines);
  const auto oldest = parse_signed(log.substr(0, log.find(' ')));
  std::string lines;
  for (const Line& line : stored_) {
    if (!oldest || line.stamp.count() < *oldest)
      lines += fmt::format("{} {}\n", line.stamp.count(), printable(line.text, attribute_limit));
  }
  return lines.append(log);
}

void KeptLines::keep(const KernelEvents& events, const ModuleRefusals& refusals) {
  if (refusals.empty() && std::none_of(events.begin(), events.end(), tells_of_trouble)) return;
  std::vector<Line> lines;
  lines.reserve(events.size() + refusals.size());
  for (const KernelEvent& event : events) lines.push_back({event.stamp, event.line});
  for (const ModuleRefusal& refusal : refusals) lines.push_back({refusal.stamp, refusal.line});
  std::stable_sort(lines.begin(), lines.end(),
                   [](const Line& one, const Line& other) { return one.stamp < other.stamp; });
  if (lines == stored_ || !can_store() || !make_directories(directory_)) return;
  if (kept_lines_file(directory_).save({boot_id_, lines})) stored_ = std::move(lines);
}

}  // namespace ibmedic

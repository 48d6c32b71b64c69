#include "collectors/fabric/store.h"

#include <mutex>

#include "base/stored.h"
#include "host/host.h"
#include "host/own_files.h"

namespace ibmedic {

void describe(Fields& fields, StoredSurvey& survey) {
  fields("view", survey.view);
  fields("boot_id", survey.boot_id);
  fields("link_signs", survey.link_signs);
}

namespace {

constexpr Duration kept_for = 90 * 24h;

struct Document {
  static constexpr int format_version = 1;
  StoredSurveys ports;
};
void describe(Fields& fields, Document& document) { fields("ports", document.ports); }

std::string path_in(const std::string& directory) { return directory + "/fabric.json"; }

Result<Document> load(const std::string& directory) {
  return read_own_file(path_in(directory), 4 * mebibyte).then([](const std::string& text) {
    return from_document<Document>(text, Document::format_version);
  });
}

}  // namespace

StoredSurveys load_surveys(const std::string& state_directory) {
  return state_directory.empty() ? StoredSurveys() : load(state_directory).or_empty().ports;
}

void store_survey(const std::string& state_directory, const std::string& port_guid,
                  const StoredSurvey& survey) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (state_directory.empty() || !make_directories(state_directory)) return;
  auto loaded = load(state_directory);
  if (loaded.failed() && loaded.error().cause != Cause::invalid) return;  // a later release's
  Document document = std::move(loaded).or_empty();
  document.ports[port_guid] = survey;
  std::erase_if(document.ports, [&](const auto& entry) {
    return survey.view.survey.taken_at.wall - entry.second.view.survey.taken_at.wall > kept_for;
  });
  replace_file(path_in(state_directory), to_document(document, Document::format_version),
               Audience::everyone, Durability::cached);
}

}  // namespace ibmedic

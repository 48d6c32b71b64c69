#include "collectors/fabric/store.h"

#include <mutex>

#include "host/host.h"
#include "host/state_file.h"

namespace ibmedic {

void describe(Fields& fields, StoredSurvey& survey) {
  fields("view", survey.view);
  fields("boot_id", survey.boot_id);
  fields("link_signs", survey.link_fingerprint);
  fields("gbps", survey.gbps);
  fields("downs", survey.downs);
}

namespace {

constexpr Duration kept_for = 90 * 24h;

struct Document {
  static constexpr int format_version = 1;
  StoredSurveys ports;
};
void describe(Fields& fields, Document& document) { fields("ports", document.ports); }

StateFile<Document> fabric_file(const std::string& directory) {
  return {directory + "/fabric.json", {.size_limit = 4 * mebibyte}};
}

}  // namespace

StoredSurveys load_surveys(const std::string& state_directory) {
  return state_directory.empty() ? StoredSurveys()
                                 : fabric_file(state_directory).load().or_empty().ports;
}

void store_survey(const std::string& state_directory, const std::string& port_guid,
                  const StoredSurvey& survey) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (state_directory.empty() || !make_directories(state_directory)) return;
  auto file = fabric_file(state_directory);
  Document document = file.load().or_empty();
  document.ports[port_guid] = survey;
  std::erase_if(document.ports, [&](const auto& entry) {
    return survey.view.survey.taken_at.wall - entry.second.view.survey.taken_at.wall > kept_for;
  });
  file.save(document);
}

}  // namespace ibmedic

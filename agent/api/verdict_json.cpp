#include "agent/api/verdict_json.h"

#include "base/stored.h"

namespace ibmedic {
namespace {

constexpr int format_version = 1;

struct Gap {
  std::string reason;
  bool blinds_node = false;
};

struct Document {
  Status status = Status::unknown;
  std::map<std::string, Status> checks;
  std::vector<Finding> findings;
  std::map<std::string, Gap> unknown;
  Strings notes;
  bool settling = false;
  std::string node;
};

void describe(Fields& fields, Gap& gap) {
  fields("reason", gap.reason);
  fields("blinds_node", gap.blinds_node);
}

void describe(Fields& fields, Document& document) {
  fields("node", document.node);
  fields.required("status", document.status);
  fields.required("checks", document.checks);
  fields.required("findings", document.findings);
  fields("unknown", document.unknown);
  fields("notes", document.notes);
  fields("settling", document.settling);
}

}  // namespace

Json to_json(const Assessment& assessment) {
  Document document{
      assessment.status, {}, assessment.findings, {}, assessment.notes, assessment.settling,
      assessment.node};
  for (const CheckResult& result : assessment.checks) {
    document.checks[result.check] = result.status;
    if (!result.unknown_because.empty())
      document.unknown[result.check] = {result.unknown_because, result.blinds_node};
  }
  Json json = Json::object({{"version", format_version}});
  for (const auto& [key, value] : stored::write(document).members()) json.set(key, value);
  return json;
}

Result<Assessment> parse_assessment(std::string_view text) {
  return open_verdict(text).then(assessment_of);
}

Result<Json> open_verdict(std::string_view text) {
  return stored::open_document(text, format_version);
}

Result<Assessment> assessment_of(const Json& verdict) {
  Document document;
  if (const Outcome read = stored::read(verdict, document); !read) return read.error();
  Assessment assessment{document.status,   {},           document.findings, document.notes,
                        document.settling, document.node};
  for (const auto& [check, status] : document.checks) {
    const Gap& gap = document.unknown[check];
    assessment.checks.push_back({check, status, gap.reason, gap.blinds_node});
  }
  return assessment;
}

}  // namespace ibmedic

// What firmware and modules say of a cable, and what is stored of it.
#include "agent/api/status_json.h"
#include "agent/ticket/cable_facts.h"
#include "base/stored.h"
#include "cli/status_text.h"
#include "collectors/phy/module_eeprom.h"
#include "exporter/metrics/metrics.h"
#include "exporter/page/page.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"
#include "health/check.h"

namespace ibmedic::fuzz {
namespace {

// Answers with the next part that has the register's name, and with the last of them from then on.
class RegisterParts : public MadPort {
 public:
  explicit RegisterParts(const std::vector<Part>& parts) {
    for (const auto& [name, bytes] : parts) answers_[name].push_back(bytes);
  }

  Result<std::string> get(const MadQuery& query, Duration /*timeout*/) override {
    require(static_cast<bool>(request_for(query.page, query.port, query.numbering)),
            "no answer leads to a request outside the list");
    require(++queries <= 50, "a read takes few queries");
    const std::string name(name_of(query.page));
    const Strings& answers = answers_[name];
    if (answers.empty()) return invalid("refused");
    const std::string& bytes = answers[std::min(turns_[name]++, answers.size() - 1)];
    if (bytes.empty()) return Error{Cause::timed_out, "no answer"};
    return bytes;
  }

  int queries = 0;

 private:
  std::map<std::string, Strings> answers_;
  std::map<std::string, std::size_t> turns_;
};

// The lower half, and then the upper half of each page.
Result<std::string> eeprom_range(std::string_view eeprom, const EepromRange& range) {
  require(range.length > 0 && range.offset / 128 == (range.offset + range.length - 1) / 128,
          "a range lies in one half of a page");
  const std::size_t start = range.offset + range.page * 128 + (range.i2c_address == 0x51 ? 256 : 0);
  if (start >= eeprom.size()) return failure("no such page");
  return std::string(eeprom.substr(start, range.length));
}

void check_cable_outputs(const Report& report, const CableRecord& record) {
  require_exposition(render_metrics(report, {}));
  require_text(status_text(report, nullptr, Palette()), "\n");
  require(!has_text(render_page(report, {}, "/metrics"), "<fuzz"),
          "the page escapes a module's text");
  require(static_cast<bool>(Json::parse(status_json(report).dump())), "the status is JSON");
  for (const TicketCableEnd& end : cable_for_ticket(nullptr, &record)) {
    for (const TicketFact& fact : end.facts) require_text(fact.value.or_empty());
    for (const std::string& day : end.days) require_text(day);
  }
}

}  // namespace

void cables(std::string_view input) {
  const std::vector<Part> parts = parts_of(input);
  static const auto config = std::make_shared<const Config>();
  Report report{.config = config, .snapshot = one_active_port({400, 4, "NDR"})};
  CableRecord record;
  std::optional<CableModule> module;
  for (const Part& part : parts) {
    if (part.name == "record") record = from_document<CableRecord>(part.content, 1).or_empty();
    if (part.name != "eeprom") continue;
    const auto decoded = decode_module_eeprom(
        [&](const EepromRange& range) { return eeprom_range(part.content, range); });
    if (accepted(decoded)) module = *decoded;
  }

  RegisterParts port(parts);
  History history;
  Instant& now = report.snapshot.taken_at = {WallTime(1'800'000'000s), 1000s};
  for (int reads = 0; reads < 3; ++reads) {
    report.snapshot.cables = Cables{{"mlx5_0:1", record.view}};
    history.advance(report.snapshot, config->health);
    report.assessment = assess(report.snapshot, history, config->health);
    if (reads != 1) check_cable_outputs(report, record);

    now = now + 5min;
    CableView view;
    for (const LinkEnd end : every(LinkEnd())) {
      port.queries = 0;
      RegisterMemory& memory = record.at(end).memory;
      view.at(end) = read_by_registers(
          {port, config->collectors, now.steady, end, 1, 1, end == LinkEnd::peer, 0, 4}, memory);
    }
    if (module) view.local.module = module;
    record.follow(view, now, 400);
    for (const auto& ratio : {record.view.local.ratios.raw, record.view.peer.ratios.symbol})
      require(ratio.value_or(0) >= 0 && ratio.value_or(0) <= 1, "a ratio is from 0 to 1");
  }
}

}  // namespace ibmedic::fuzz

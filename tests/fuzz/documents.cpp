#include "agent/api/verdict_json.h"
#include "agent/config/config.h"
#include "agent/incident_store.h"
#include "agent/text/verdict_text.h"
#include "base/stored.h"
#include "cli/fleet/output.h"
#include "cli/probe/exchange.h"
#include "cli/probe/hosts/output.h"
#include "cli/sweep/names.h"
#include "cli/sweep/plan.h"
#include "cluster/wanted_state.h"
#include "collectors/fabric/store.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"
#include "healing/policy/policy.h"
#include "health/history.h"

namespace ibmedic::fuzz {
namespace {

const Moment now{{WallTime(1'800'000'000s), 1000s}, "boot"};
const Assessment faulty{.status = Status::critical,
                        .checks = {{"port_down", Status::critical}},
                        .findings = {{"port_down", Severity::critical, "mlx5_0:1"}}};

void check_json(std::string_view text) {
  const auto json = Json::parse(text);
  if (!accepted(json)) return;
  const std::string written = json->dump();
  require(Json::parse(written).or_empty().dump() == written, "JSON reads back", written);
}

void check_history(std::string_view text) {
  const auto history = from_document<History>(text, History::format_version);
  if (!accepted(history)) return;
  const std::string written = to_document(*history, History::format_version);
  const auto again = from_document<History>(written, History::format_version);
  require(again && to_document(*again, History::format_version) == written, "a history reads back",
          written);
}

void check_journal(std::string_view text) {
  static const HealingSettings settings =
      parse_config("healing: {remedies: [{name: mend, checks: [port_down], command: [/x]}]}", "")
          ->healing;
  auto journal = parse_journal(text);
  if (!accepted(journal)) return;
  const std::string written = to_text(*journal);
  require(to_text(parse_journal(written).or_empty()) == written, "a journal reads back", written);

  const RemedyRecord& record = journal->record_of("mend");
  require(cooldown_after(settings, record) >= 0ms, "a cooldown does not overflow");
  for (const Plan& plan :
       plan_repairs(settings, *journal, faulty.findings, {now, false, Duration(24h)}))
    require(record.attempts < settings.max_attempts || !plan.blocks.empty(), "the limit holds");
  needs_upkeep(settings, *journal, faulty, now);
  journal->remedies = follow_healthy_spells(settings, journal->remedies, {}, now);
  if (journal->needs_reboot) journal->reopen_after_reboot(now);
  if (journal->unfinished() != nullptr) journal->end_attempt(Ending::interrupted, "", now);
  journal->reset(now);
  require(accepted(parse_journal(to_text(*journal))), "a journal that was carried on can be read");
}

void check_verdict(std::string_view text) {
  const auto verdict = parse_assessment(text);
  if (!accepted(verdict)) return;
  require_text(headline(*verdict));
  require_text(details(*verdict, Palette(), true), "\n");
  const std::string written = to_json(*verdict).dump();
  require(to_json(parse_assessment(written).or_empty()).dump() == written, "a verdict reads back",
          written);
}

void check_fleet(std::string_view text) {
  fleet::Members members{{.address = "a:1", .label = "a"}, {.address = "b:1", .label = "b"}};
  for (fleet::Member& member : members) {
    accepted(fleet::take_status(member, text));
    accepted(fleet::take_events(member, text, 100));
  }
  const fleet::FleetReport report{members, fleet::summarise(members, Severity::info),
                                  fleet::merge_timelines(members, {})};
  require_text(fleet::fleet_text(report, Palette(), true), "\n");
  require(accepted(Json::parse(fleet::fleet_json(report).dump())), "a fleet's JSON can be read");
}

void check_hosts(std::string_view text) {
  for (const ExporterAddress& host : fleet::hosts_of_file(text, 80).or_empty()) {
    const auto again = ExporterAddress::parse(host.text(), 1);
    require(again && again->text() == host.text(), "a host's address reads back", host.text());
  }
}

void check_surveys(std::string_view text) {
  write_scratch("fabric.json", text);
  for (const auto& [guid, survey] : load_surveys(scratch_folder())) {
    const FabricView& view = survey.view;
    require_text(view.survey.reason + view.master_guid + (view.peer ? view.peer->text() : "") +
                 (view.survey.manager ? view.survey.manager->guid : ""));
  }
}

void check_incidents(const std::string& name, std::string_view text) {
  write_scratch((name + ".json").c_str(), text);
  IncidentStore store(scratch_folder(), IncidentStore::Access::read_only);
  // Nothing in a file can be from after a look in another boot.
  const Moment later{now.time, "a boot that no file knows"};
  const Incidents incidents = store.advance({faulty, {}, later}, {0ms, 3});
  remove_file(scratch_folder() + "/" + name + ".json");
  if (incidents.changed_at && incidents.changed_at->boot_id.empty()) return;
  const auto condition = condition_of({.hold = 0ms}, incidents, later);
  require(condition && condition->status == Status::critical, "no past hides a present fault");
  require_text(condition->summary);
}

struct Greeting : LineStream {
  explicit Greeting(std::string_view text) : line(text) {}
  Outcome send(std::string_view /*line*/) override { return done; }
  Result<std::string> receive(Duration /*timeout*/) override { return line; }
  std::string line;
};

// It goes no further than the other end's address.
struct UnpluggedQueue : RcQueue {
  RcAddress address() const override { return {}; }
  std::span<std::uint64_t> memory() override { return words; }
  Outcome connect(const RcAddress& /*remote*/) override { return failure("unplugged"); }
  Outcome post(Operation /*operation*/, std::size_t /*own*/, std::size_t /*remote*/,
               std::size_t /*size*/) override {
    return done;
  }
  Result<int> poll() override { return 0; }
  std::vector<std::uint64_t> words = std::vector<std::uint64_t>(probe_words);
};

void check_greeting(std::string_view text) {
  static const Result<std::unique_ptr<RcQueue>> queue{std::make_unique<UnpluggedQueue>()};
  Greeting stream(text);
  require(!accepted(run_exchange(Role::leader, stream, "mlx5_0:1", queue)),
          "no words of the other end make a broken port pass");
}

void check_sweep_files(std::string_view text) {
  if (const auto plan = sweep::parse_plan(text); accepted(plan)) {
    for (const sweep::PlannedCable& cable : plan->cables) {
      require_text(cable.one.words() + cable.other.words());
      require(cable.one.port < 255 && cable.other.port < 255, "a planned port can exist");
    }
  }
  if (const auto names = sweep::parse_node_name_map(text); accepted(names)) {
    for (const auto& [guid, name] : *names) require_text(guid + name);
  }
  accepted(sweep::parse_baseline(text));
}

// The text is what one host of three reports, and the others say the same.
void check_host_message(std::string_view text) {
  const auto streams = *make_stream_pair();
  std::string line(text.substr(0, 2048));
  std::replace(line.begin(), line.end(), '\n', ' ');
  streams.first->send("ibmedic probe --hosts " + std::to_string(line.size()) + "\n" + line);
  const auto message = probing::receive_message(*streams.second, 1min, false);
  if (!accepted(message)) return;
  const auto verdict =
      probing::judge_hosts({"a", "b", "c"}, probing::HostReports(3, message->report), {}, 20);
  require_text(probing::hosts_text(verdict, Palette()), "\n");
  require(static_cast<bool>(Json::parse(probing::hosts_json(verdict).dump())),
          "the verdict on hosts is JSON");
}

}  // namespace

void documents(std::string_view input) {
  for (const auto& [name, text] : parts_of(input)) {
    check_json(text);
    if (name == "history") check_history(text);
    if (name == "journal") check_journal(text);
    if (name == "verdict") check_verdict(text);
    if (name == "fleet") check_fleet(text);
    if (name == "hosts") check_hosts(text);
    if (name == "surveys") check_surveys(text);
    if (name == "standing" || name == "incidents") check_incidents(std::string(name), text);
    if (name == "sweep") check_sweep_files(text);
    if (name == "greeting") check_greeting(text);
    if (name == "host_message") check_host_message(text);
  }
}

}  // namespace ibmedic::fuzz

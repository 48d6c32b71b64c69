// The targets whose input ends in a report.
#include "agent/api/status_json.h"
#include "agent/api/verdict_json.h"
#include "agent/monitor.h"
#include "agent/timeline/event_output.h"
#include "agent/timeline/event_query.h"
#include "agent/timeline/timeline.h"
#include "base/stored.h"
#include "base/typed_time.h"
#include "cli/status_text.h"
#include "collectors/fabric/survey.h"
#include "exporter/metrics/metrics.h"
#include "exporter/page/page.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"
#include "health/baseline.h"
#include "health/timeline/follow.h"
#include "model/counters.h"

namespace ibmedic::fuzz {
namespace {

// Long enough that a busy machine changes no verdict.
constexpr Duration collection_time = 5min;

void check_outputs(const Report& report) {
  require_exposition(render_metrics(report, {.node_exporter_names = true}));
  require_text(status_text(report, &report.snapshot, Palette()), "\n");
  require_text(headline(report.assessment));
  const std::string page = render_page(report, {}, "/metrics");
  require_text(page, "\n");
  require(!has_text(page, "<fuzz"), "the page escapes the node's text");

  const auto verdict = parse_assessment(status_json(report).dump());
  require(verdict && verdict->status == report.assessment.status &&
              verdict->findings == report.assessment.findings,
          "`check --from` gets the exporter's verdict", to_json(report.assessment).dump(1));

  const History none;
  const std::string baseline =
      to_text(baseline_of(Node(report.snapshot, none, report.config->health, {})));
  const auto config = parse_config(baseline, "baseline");
  require(static_cast<bool>(config), "a baseline is a config",
          config ? "" : config.error().message + "\n" + baseline);
}

// Gives the parts in turn, whatever is asked.
class ScriptedPort : public MadPort {
 public:
  explicit ScriptedPort(std::vector<Part> answers) : answers_(std::move(answers)) {}

  bool has_answers() const { return asked_ < answers_.size(); }

  Result<std::string> get(const MadQuery& query, Duration /*timeout*/) override {
    require(query.lid <= 0xffff && query.port <= 0xff, "a query fits its fields");
    if (!has_answers()) return Error{Cause::timed_out, "no answer"};
    const auto& [name, bytes] = answers_[asked_++];
    for (const Cause cause : {Cause::absent, Cause::invalid, Cause::timed_out}) {
      if (name == name_of(cause)) return Error{cause, name};
    }
    return bytes;
  }

 private:
  std::vector<Part> answers_;
  std::size_t asked_ = 0;
};

void check_counters(ScriptedPort& port) {
  const auto ask = [&](unsigned attribute) { return port.get({.attribute = attribute}, 0ms); };
  const auto abilities = parse_class_port_info(ask(attribute::class_port_info).or_empty());
  for (const auto& [name, value] : read_agent_counters(ask, abilities, false).or_empty().values) {
    const StandardCounter* counter = find_standard_counter(name);
    require(counter != nullptr, "an agent's counter has the name that sysfs gives it", name);
    require(!counter->is_error() || abilities.wide_errors || value <= counter->maximum(),
            "a narrow counter stays within its width", name);
  }
}

void check_events(const Timeline& timeline, const Report& report) {
  const auto selection =
      select_events(timeline, {.reaches_back = true}, report, report.snapshot.taken_at.wall);
  require(selection && selection->events == timeline.events, "an open question gets every event");
  require_text(events_table(timeline.events), "\n");
  for (const Event& event : timeline.events) require_text(event_line(event));
  for (const std::string& note : selection->notes) require_text(note);
  const std::string page = render_page(report, {}, "/metrics", timeline);
  require_text(page, "\n");
  require(!has_text(page, "<fuzz"), "the page escapes an event's text");
}

void check_timeline_file(std::string_view text) {
  constexpr int version = StoredTimeline::format_version;
  auto whole = from_document<StoredTimeline>(text, version);
  StoredTimeline stored = accepted(whole) ? *whole : salvage_timeline(text);

  static const auto config = std::make_shared<const Config>();
  Report report{.config = config, .snapshot = one_active_port({100, 4, "EDR"})};
  report.snapshot.taken_at = {WallTime(1'800'000'000s), 900s};
  report.snapshot.devices->front().pci_address = std::string("0000:11:00.0");
  if (!stored.look) stored.look = Look();
  for (const Event& event : follow_node(*stored.look, {report.snapshot, {}, {}})) stored.add(event);
  require(follow_node(*stored.look, {report.snapshot, {}, {}}).empty(), "no event comes twice");
  require(accepted(from_document<StoredTimeline>(to_document(stored, version), version)),
          "a timeline that was carried on can be read");
  check_events({stored.events, stored.losses}, report);
}

void check_typed_time(std::string_view text) {
  // The offset changes every week, so that many times fall near a change.
  const auto zone = [](WallTime time) {
    return ZoneOffset{time.time_since_epoch() / (7 * 24h) % 2 == 0 ? 1h : 2h, "CET"};
  };
  const auto span = parse_typed_time(text, WallTime(1'800'000'000s), zone);
  if (!accepted(span)) return;
  require(span->first <= span->last && span->last - span->first <= 26h, "a time is at most a day",
          text);
  require_text(format_local_time(span->first, zone));
}

}  // namespace

// The first part is the config.
void node(std::string_view input) {
  const auto parts = parts_of(input);
  auto config = parse_config(parts.empty() ? "" : parts[0].content, "config");
  if (!config) return;
  config->collectors.ask_metadata = false;
  const auto shared = std::make_shared<const Config>(std::move(*config));
  const auto recorder = std::make_shared<RecordingHost>(std::make_shared<PartsHost>(parts));
  const auto report = Monitor({recorder}, shared).report(0ms, collection_time);
  check_outputs(*report);

  const auto replay = open_recorded_host(std::make_shared<Recording>(recorder->recording()));
  const Assessment again = Monitor({replay}, shared).report(0ms, collection_time)->assessment;
  require(
      again.status == report->assessment.status && again.findings == report->assessment.findings,
      "a replay gives the node's own verdict", to_json(again).dump(1));
}

void capture(std::string_view input) {
  Options options{.state_directory = "", .replay_file = write_scratch("capture", input)};
  if (!accepted(load_replay(options))) return;
  // A replay waits for such a call as the node did, and keeps a thread in it for good.
  for (const auto& [question, answer] : options.replay->recording.answers) {
    if (answer.cause == "pending") return;
  }
  const auto config = load_config(options);
  if (!accepted(config)) return;
  require((*config)->healing.remedies.empty() && (*config)->cluster.scheduler == Scheduler::none,
          "a capture names no command and no server");
  const auto report = Monitor(source_of(options), *config).report(0ms, collection_time);
  check_outputs(*report);
  check_events(timeline_of(options, *report), *report);
}

void timeline(std::string_view input) {
  for (const auto& [name, text] : parts_of(input)) {
    if (name == "file") check_timeline_file(text);
    if (name == "time") check_typed_time(text);
  }
}

void mad(std::string_view input) {
  ScriptedPort port(parts_of(input));
  check_counters(port);
  static const auto config = std::make_shared<const Config>();
  Report report{.config = config, .snapshot = one_active_port({100, 4, "EDR"})};
  report.snapshot.fabric = Fabric();
  FabricView& view = (*report.snapshot.fabric)["mlx5_0:1"];
  SurveyMemory memory;
  History history;
  for (int surveys = 0; surveys < 4 && port.has_answers(); ++surveys) {
    SmInfoCache board;
    survey_port({port, 1, 0, 1, false, config->collectors.fabric, board}, memory, view);
    view.survey.taken_at = report.snapshot.taken_at = report.snapshot.taken_at + 2min;
    history.advance(report.snapshot, config->health);
  }
  report.assessment = assess(report.snapshot, history, config->health);
  require_exposition(render_metrics(report, {}));
  require_text(status_text(report, nullptr, Palette()), "\n");
}

}  // namespace ibmedic::fuzz

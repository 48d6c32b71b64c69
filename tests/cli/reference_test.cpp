// The tables in the docs are made from the program's own. IBMEDIC_REWRITE=1 rewrites them.
#include <fmt/core.h>

#include <cstdlib>

#include "agent/config/json_schema.h"
#include "cli/command_line.h"
#include "cli/sweep/output.h"
#include "collectors/collection.h"
#include "collectors/windows/counter_sets.h"
#include "exporter/metrics/metrics.h"
#include "healing/remedies/shipped.h"
#include "host/own_files.h"
#include "manual.h"
#include "model/counters.h"
#include "support/test.h"

namespace ibmedic {
namespace {

std::string row(Strings cells) {
  for (std::string& cell : cells) {
    for (auto at = cell.find('|'); at != std::string::npos; at = cell.find('|', at + 2))
      cell.insert(at, "\\");
  }
  return "| " + join(cells, " | ") + " |\n";
}

std::string heading(const Strings& titles) {
  return row(titles) + row(Strings(titles.size(), "---"));
}
std::string code(std::string_view text) { return text.empty() ? "" : fmt::format("`{}`", text); }

void check_current(const std::string& file, const std::string& expected) {
  const std::string path = SOURCE_DIRECTORY "/" + file;
  if (std::getenv("IBMEDIC_REWRITE") != nullptr)
    REQUIRE(replace_file(path, expected, Audience::everyone, Durability::cached));
  INFO(file << " is stale; run this test with IBMEDIC_REWRITE=1");
  CHECK(read_own_file(path, mebibyte).is(expected));
}

// A table stands between "<!-- table: NAME -->" and the next "<!-- end -->".
void check_tables(const std::string& file, const std::map<std::string, std::string>& tables) {
  std::string page = read_own_file(SOURCE_DIRECTORY "/" + file, mebibyte).or_empty();
  for (const auto& [name, table] : tables) {
    const std::string mark = "<!-- table: " + name + " -->\n";
    REQUIRE_THAT(page, Contains(mark));
    const auto start = page.find(mark) + mark.size();
    page.replace(start, page.find("<!-- end -->", start) - start, table);
  }
  check_current(file, page);
}

std::string metrics_table(bool (*wanted)(const std::string& name)) {
  Exposition out;
  add_metrics({.config = std::make_shared<Config>()}, {.server = ServerFacts()}, out);
  std::string table = heading({"Metric", "Type", "Labels", "Meaning"});
  for (const auto& [name, type, labels, help] : out.describe()) {
    if (wanted(name))
      table += row({code(name), type == MetricType::counter ? "counter" : "gauge",
                    join({labels.begin(), labels.end()}, ", "), help});
  }
  return table;
}

std::string_view alert_of(Area area) {
  switch (area) {
    case Area::link_state: return "IBLinkDown";
    case Area::link_quality: return "IBLinkFaulty";
    case Area::subnet_manager: return "IBNoSubnetManager";
    case Area::partition: return "IBPartitionMissing";
    case Area::card: return "IBCardFault";
    case Area::driver: return "IBDriverProblem";
    case Area::firmware: return "IBFirmwareDrift";
    case Area::interfaces: return "IBInterfaceProblem";
    case Area::readiness: return "IBNotReadyForJobs";
    case Area::azure_setup: return "IBAzureSetupProblem";
    case Area::reboot: return "IBRebootRequired";
    case Area::azure_outdated: return "IBAzureOutdated";
  }
  return {};
}

}  // namespace

TEST_CASE("The metrics page is current") {
  std::string errors = heading({"`counter`", "Stops at", "Counts"});
  for (const StandardCounter& counter : standard_counters()) {
    if (counter.is_error())
      errors += row({code(to_lower(counter.file)),
                     counter.bits == 64 ? "" : std::to_string(counter.maximum()),
                     std::string(counter.meaning)});
  }
  std::string collectors = heading({"Collector", "Reads"});
  for (const Collector& collector : all_collectors())
    collectors += row({code(collector.name), std::string(collector.reads)});
  check_tables(
      "docs/metrics.md",
      {{"collectors", collectors},
       {"errors", errors},
       {"node", metrics_table([](const std::string& name) { return name.starts_with("ib_"); })},
       {"program",
        metrics_table([](const std::string& name) { return !name.starts_with("ib_"); })}});
}

TEST_CASE("The sweep's page is current") {
  Exposition out;
  sweep::add_sweep_metrics({}, {}, {}, out);
  std::string table = heading({"Metric", "Labels", "Meaning"});
  for (const auto& [name, type, labels, help] : out.describe())
    table += row({code(name), join({labels.begin(), labels.end()}, ", "), help});
  check_tables("docs/sweep.md", {{"metrics", table}});
}

TEST_CASE("The config page is current") {
  std::string keys = heading({"Key", "Type", "Default", "Meaning"});
  for (const ConfigKey& key : config_keys()) {
    if (!key.path.starts_with("checks."))
      keys += row({code(key.path), key.type, code(key.default_value), key.help});
  }
  check_tables("docs/configuration.md", {{"keys", keys}});
}

TEST_CASE("The JSON Schemas are current") {
  check_current("deploy/config.schema.json", config_schema().dump(2) + "\n");
  const auto own = read_own_file(SOURCE_DIRECTORY "/deploy/helm/own-values.schema.json", mebibyte)
                       .then(Json::parse);
  REQUIRE(own);
  check_current("deploy/helm/ibmedic/values.schema.json", chart_schema(*own).dump(2) + "\n");
}

TEST_CASE("The checks page is current") {
  std::string checks = heading({"Check", "Severity", "Fires when"});
  for (const Check& check : all_checks())
    checks +=
        row({code(check.id), std::string(name_of(check.severity)), std::string(check.fires_when)});
  std::string thresholds =
      heading({"Key under `checks`", "Default", "Meaning, and the reason for the default"});
  for (const ConfigKey& key : config_keys()) {
    if (key.path.starts_with("checks."))
      thresholds += row({code(key.path.substr(7)), code(key.default_value), key.help});
  }
  std::map<std::string_view, std::pair<KernelEventKind, Strings>> events;
  for (const KernelRule& rule : kernel_rules()) {
    events[rule.event].first = rule.kind;
    events[rule.event].second.push_back(code(trim(rule.text)));
  }
  std::string rules = heading({"`event`", "Counts as", "Lines that hold"});
  constexpr const char* kinds[] = {
      "a fault",       "a recovery", "a recovery", "a warning",
      "`overheating`", "info",       "a timeout",  "a reason in other findings"};
  for (const auto& [event, facts] : events)
    rules += row({code(event), kinds[static_cast<int>(facts.first)], join(facts.second, ", ")});
  check_tables("docs/checks.md",
               {{"checks", checks}, {"thresholds", thresholds}, {"kernel", rules}});
}

TEST_CASE("Each alert on findings names the checks of its area") {
  const std::string file = "alerts/ibmedic.rules.yml";
  std::string rules = read_own_file(SOURCE_DIRECTORY "/" + file, mebibyte).or_empty();
  std::map<Area, Strings> checks;
  for (const Check& check : all_checks()) checks[check.area].emplace_back(check.id);
  for (const auto& [area, ids] : checks) {
    const std::string alert = fmt::format("- alert: {}\n", alert_of(area));
    REQUIRE_THAT(rules, Contains(alert));
    const std::string matcher = "check=~\"";
    const auto start = rules.find(matcher, rules.find(alert)) + matcher.size();
    rules.replace(start, rules.find('"', start) - start, join(ids, "|"));
  }
  check_current(file, rules);
}

TEST_CASE("The Azure page is current") {
  std::string sizes = heading({"Size", "Ports", "Gb/s"});
  for (const auto& [name, size] : built_in_vm_sizes()) {
    sizes += row({code(name),
                  size.network_direct ? "Network Direct" : std::to_string(size.ports.value_or(0)),
                  size.rate_gbps ? fmt::format("{:g}", *size.rate_gbps) : ""});
  }
  std::string codes = heading({"Extension", "Code", "Means", "Advice"});
  for (const ExtensionCode& known : extension_codes())
    codes += row({std::string(known.extension), std::to_string(known.code),
                  std::string(known.meaning), std::string(known.advice)});
  check_tables("docs/azure.md", {{"sizes", sizes}, {"codes", codes}});
}

TEST_CASE("The remedies page is current, and each shipped remedy has its hook") {
  std::string remedies = heading({"Name", "`args`", "Answers", "Disruptive", "On", "Does"});
  constexpr const char* systems[] = {"Linux", "Windows", "both"};
  for (const ShippedRemedy& remedy : shipped_remedies()) {
    Strings checks;
    for (const CheckId answered : remedy.checks) {
      const std::string_view check = name_of(answered);
      CHECK(contains(check_ids(), check));
      checks.push_back(code(check));
    }
    CHECK((file_stamp(SOURCE_DIRECTORY "/healing/hooks/" + std::string(remedy.name)) == 0) ==
          (remedy.runs == ShippedRemedy::Runs::on_windows));
    remedies += row({code(remedy.name), code(remedy.arguments), join(checks, ", "),
                     remedy.disruptive ? "yes" : "no", systems[static_cast<int>(remedy.runs)],
                     std::string(remedy.does)});
  }
  check_tables("docs/remedies.md", {{"remedies", remedies}});
}

TEST_CASE("The Windows page is current") {
  std::map<std::string_view, Strings> sets;
  for (const auto& [set, counter, file] : counter_mappings())
    sets[set].push_back(fmt::format("{} (`{}`)", counter, file));
  std::string counters = heading({"Set", "Counters, and Linux's file for each"});
  for (const auto& [set, names] : sets) counters += row({std::string(set), join(names, ", ")});
  check_tables("docs/windows.md", {{"counters", counters}});
}

TEST_CASE("The man page and the completion are current") {
  check_current("deploy/ibmedic.8", man_page());
  check_current("deploy/ibmedic.bash", bash_completion());
}

TEST_CASE("The commands page is current") {
  std::string commands = heading({"Command", "Does"});
  for (const CommandKind& command : all_commands())
    commands += row({code(command.name), std::string(command.summary)});
  std::string flags = heading({"Flag", "Default", "Meaning"});
  for (const Flag& flag : all_flags()) {
    flags += row({code(trim(flag.command + " " + std::string(trim(flag.name + " " + flag.value)))),
                  code(flag.default_value), flag.help});
  }
  check_tables("docs/commands.md", {{"commands", commands}, {"flags", flags}});
}

}  // namespace ibmedic

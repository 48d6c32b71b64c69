#include <fmt/core.h>

#include "agent/config/sections.h"

namespace ibmedic {
namespace {

constexpr std::string_view warning_comment = "# warning: ";

// The collectors read some things only if the config's `expect` section names them.
void direct_collectors(const HealthSettings& health, CollectorSettings& collectors) {
  const Expectations& expect = health.expect;
  collectors.expected_extension = expect.extension;
  collectors.expected_modules = expect.modules;
  collectors.dapl_provider = expect.dapl_provider;
  collectors.opensm_service = expect.opensm_service;
  collectors.knows_vm_size = !expect.vm_size.empty();
  collectors.expects_network_direct =
      expect.driver.flavor == Flavor::network_direct ||
      find_vm_size(expect.vm_size, health.vm_sizes).value_or(VmSize()).network_direct;
}

// The fleet counts its repairs for each expected driver, under a name such as
// "vendor-24.10-1.1.4.0".
std::string name_of_expectation(const DriverExpectation& driver) {
  std::string name(driver.flavor ? name_of(*driver.flavor) : "any");
  if (driver.version) name += "-" + to_lower(driver.version->text());
  std::replace_if(
      name.begin(), name.end(),
      [](char letter) {
        return !is_digit(letter) && (letter < 'a' || letter > 'z') && letter != '.' &&
               letter != '-';
      },
      '_');
  return name.substr(0, label_limit);
}

void drop_empty(Yaml& node) {
  for (Yaml& child : node.children) drop_empty(child);
  std::erase_if(node.children, [](const Yaml& child) {
    return child.kind != Yaml::Kind::scalar && child.children.empty();
  });
}

void list_keys(const Settings& settings, const std::string& prefix, std::vector<ConfigKey>& keys) {
  for (const Setting& setting : settings) {
    if (!setting.help.empty()) {
      const Yaml value = setting.write();
      const bool unset = value.kind != Yaml::Kind::scalar && value.children.empty();
      keys.push_back({prefix + setting.key, setting.type,
                      unset ? "" : std::string(trim(to_text(value))), setting.help});
    }
    list_keys(setting.children,
              prefix + setting.key +
                  (setting.type.empty()                ? "."
                   : setting.type.starts_with("a map") ? ".NAME."
                                                       : "[]."),
              keys);
  }
}

}  // namespace

Setting config_section(Config& config) {
  return section("",
                 {expect_section(config.health.expect), vm_sizes_setting(config.health.vm_sizes),
                  setting("boot_grace", config.health.boot_grace, duration(),
                          "For this long after a boot, what has not come up yet is info. Links "
                          "train and a subnet manager sweeps within a minute or two."),
                  checks_section(config.health), collectors_section(config.collectors),
                  healing_section(config.healing), cluster_section(config.cluster)});
}

void Config::warn(std::string warning) {
  constexpr std::size_t most = 20;
  if (warnings.size() < most)
    warnings.push_back(std::move(warning));
  else if (warnings.size() == most)
    warnings.push_back(file + ": further warnings are left out");
}

void Config::warn(const std::string& key, std::string_view cause) {
  // A value that stood for a list of one has no line for its item, but its key has one.
  std::string known = key;
  while (!known.empty() && !lines.contains(known)) known.pop_back();
  warn(fmt::format("{}:{}: {}: {}", file, known.empty() ? 1 : lines.at(known), key, cause));
}

Result<Config> parse_config(std::string_view bytes, const std::string& file) {
  Config config{.file = file};
  const Setting whole = config_section(config);
  ReadingNotes notes{.all_keys = &whole.children};
  const Outcome outcome = parse_yaml(bytes).then([&](const Yaml& document) {
    config.is_blank = document.kind == Yaml::Kind::null;
    return whole.read(document, {"", &notes});
  });
  if (!outcome) return invalid(file + ":" + outcome.error().message);
  config.lines = std::move(notes.lines);
  for (const auto& [line, warning] : notes.warnings)
    config.warn(fmt::format("{}:{}: {}", file, line, warning));
  if (config.cluster.keep_jobs_off && config.cluster.scheduler == Scheduler::none)
    config.warn("cluster.keep_jobs_off", "it does nothing, since cluster.scheduler is not set");
  direct_collectors(config.health, config.collectors);
  config.healing.has_coordinator = config.cluster.scheduler != Scheduler::none;
  config.cluster.expectation = name_of_expectation(config.health.expect.driver);
  return config;
}

std::string to_text(Config config) { return to_text(config_section(config).write()); }

std::string to_text_without_healing(Config config) {
  Yaml document = config_section(config).write();
  std::erase_if(document.children,
                [](const Yaml& child) { return child.key == "healing" || child.key == "cluster"; });
  std::string comments;
  for (const std::string& warning : config.warnings)
    comments += fmt::format("{}{}\n", warning_comment, printable(warning, 1024));
  return comments + to_text(document);
}

Strings warnings_in(std::string_view captured_config) {
  Config config;
  for (const std::string_view line : split(captured_config, '\n')) {
    if (line.starts_with(warning_comment))
      config.warn(std::string(line.substr(warning_comment.size())));
  }
  return config.warnings;
}

std::string to_json_text(Config config) {
  return to_json(config_section(config).write()).dump(2) + "\n";
}

std::string to_text(Expectations expect) {
  Yaml document = section("", {expect_section(expect)}).write();
  drop_empty(document.children[0]);
  return to_text(document);
}

std::vector<ConfigKey> config_keys() {
  Config defaults;
  std::vector<ConfigKey> keys;
  list_keys(config_section(defaults).children, "", keys);
  return keys;
}

}  // namespace ibmedic

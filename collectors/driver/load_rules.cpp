// modprobe.d is parsed here and not by libkmod, which opens files by itself, so that a capture
// could not hold what it read.
#include "collectors/driver/load_rules.h"

#include <fmt/core.h>

#include <set>

namespace ibmedic {
namespace {

constexpr const char* secure_boot_variable =
    "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
constexpr std::size_t modprobe_file_limit = 256;

// Four bytes of attributes come before the value.
Result<std::string> extract_secure_boot(OpenFile& file) {
  return file.read_all(attribute_limit).then([](const std::string& bytes) {
    return Result<std::string>(bytes.size() > 4 && bytes[4] == 1 ? "on" : "off");
  });
}

std::string ban_line(std::string_view word, std::string_view module) {
  return fmt::format("{} {}\n", word, printable(loaded_name_of(module)));
}

void add_bans(std::string_view lines, const std::string& place, LoadRules& rules) {
  for (const std::string_view line : split(lines, '\n')) {
    const auto words = split_words(line);
    if (words.size() != 2) continue;
    ModuleBan ban{.place = printable(place),
                  .directive = printable(words[0]),
                  .stops_modprobe = words[0] == "install" || words[0] == "alias" ||
                                    words[0] == "module_blacklist"};
    const auto [known, is_new] = rules.bans.try_emplace(std::string(words[1]), ban);
    if (!is_new && ban.stops_modprobe && !known->second.stops_modprobe)
      known->second = std::move(ban);
  }
}

}  // namespace

Result<std::string> extract_modprobe_bans(OpenFile& file) {
  const auto text = file.read_all(mebibyte);
  if (!text) return text.error();
  std::string bans;
  std::string line;
  for (const std::string_view part : split(*text, '\n')) {
    line += part;
    if (line.ends_with('\\')) {
      line.pop_back();
      continue;
    }
    const std::string whole = std::exchange(line, {});
    const auto words = split_words(whole);
    if (words.size() < 2) continue;
    const std::string_view command = words.size() > 2 ? base_name(words[2]) : std::string_view();
    const bool does_nothing = (command == "true" || command == "false") &&
                              (words.size() == 3 || words[3].starts_with('#'));
    if (words[0] == "blacklist" || (words[0] == "install" && does_nothing) ||
        (words[0] == "alias" && (command == "off" || command == "null")))
      bans += ban_line(words[0], words[1]);
  }
  return bans;
}

Result<std::string> extract_command_line_bans(OpenFile& file) {
  const auto text = file.read_all(mebibyte);
  if (!text) return text.error();
  std::string bans;
  for (const std::string_view word : split_words(*text)) {
    const std::string key = loaded_name_of(word.substr(0, word.find('=')));
    if (!has_text(word, "=") ||
        (key != "module_blacklist" && key != "modprobe.blacklist" && key != "rd.driver.blacklist"))
      continue;
    std::string names(word.substr(key.size() + 1));
    std::erase(names, '"');
    for (const std::string_view module : split(names, ',')) bans += ban_line(key, module);
  }
  return bans;
}

LoadRules LoadRulesReader::read() {
  LoadRules rules;
  read_signature_rule(rules);
  rules.is_loading_disabled =
      trim(host_.read("/proc/sys/kernel/modules_disabled").or_empty()) == "1";
  add_bans(host_.extract("/proc/cmdline", extract_command_line_bans).or_empty(),
           "the kernel's command line", rules);
  read_modprobe_bans(rules);
  return rules;
}

// Secure Boot enforces signatures through the kernel's lockdown, which shim can be told to waive.
// So the firmware's variable decides only where the lockdown cannot be read.
void LoadRulesReader::read_signature_rule(LoadRules& rules) {
  const bool is_enforced =
      trim(host_.read("/sys/module/module/parameters/sig_enforce").or_empty()) == "Y";
  const auto lockdown = host_.read("/sys/kernel/security/lockdown");
  const bool is_locked_down = lockdown && !has_text(*lockdown, "[none]");
  if (!is_enforced && lockdown && !is_locked_down) return;
  if (!secure_boot_) {
    if (const auto value = host_.extract(secure_boot_variable, extract_secure_boot))
      secure_boot_ = value.is("on");
  }
  using enum LoadRules::Signatures;
  if (secure_boot_.value_or(false)) {
    rules.signatures = for_secure_boot;
  } else if (is_enforced || is_locked_down) {
    rules.signatures = is_locked_down ? for_lockdown : for_sig_enforce;
  }
}

// A file hides those of the same name in later directories.
void LoadRulesReader::read_modprobe_bans(LoadRules& rules) {
  std::set<std::string> seen;
  for (const std::string prefix : {"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"}) {
    const std::string directory = prefix + "/modprobe.d";
    for (const std::string& name : host_.list(directory).or_empty()) {
      if (!name.ends_with(".conf") || seen.size() == modprobe_file_limit ||
          !seen.insert(name).second)
        continue;
      const std::string path = join({directory, name}, "/");
      add_bans(host_.extract(path, extract_modprobe_bans).or_empty(), path, rules);
    }
  }
}

}  // namespace ibmedic

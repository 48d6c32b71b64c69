#include "exporter/config/sections.h"

namespace ibmedic {
namespace {

Codec<Strings> command_line() {
  Codec<Strings> codec = list_of(plain_text());
  codec.type = "a list: program, arguments";
  codec.read = [parse = codec.read](const Yaml& node, const std::string& path) -> Result<Strings> {
    auto words = parse(node, path);
    if (words && !words->empty() && !words->front().starts_with('/')) {
      return bad_value(node, path,
                       "the program needs its absolute path, since no shell looks for it; found " +
                           quote(words->front()));
    }
    return words;
  };
  return codec;
}

Settings remedy_keys(Remedy& remedy) {
  return {
      setting("name", remedy.name, plain_name(),
              "Its name in metrics and in the journal. Attempts are counted by name."),
      setting("checks", remedy.checks, list_of(one_of("check", check_ids())),
              "The findings that it answers."),
      setting("command", remedy.command, command_line(), "The hook. It is run without a shell."),
      setting("timeout", remedy.timeout, duration(1ms),
              "After this the hook's process group is ended."),
      setting("disruptive", remedy.disruptive, boolean(), "Whether it needs an idle node."),
  };
}

Outcome finish_remedy(Remedy& remedy) {
  if (remedy.name.empty()) return invalid("a remedy needs a name");
  if (remedy.checks.empty()) return invalid("a remedy needs checks, such as [driver_drift]");
  if (remedy.command.empty()) return invalid("a remedy needs a command");
  return done;
}

Setting remedies_setting(std::vector<Remedy>& remedies) {
  auto codec = list_of(record(remedy_keys, finish_remedy));
  codec.read = [parse = codec.read](const Yaml& node,
                                    const std::string& path) -> Result<std::vector<Remedy>> {
    auto list = parse(node, path);
    Strings names;
    for (const Remedy& remedy : list.or_empty()) {
      if (contains(names, remedy.name))
        return bad_value(node.children[names.size()], path,
                         "duplicate remedy name " + quote(remedy.name));
      names.push_back(remedy.name);
    }
    return list;
  };
  Setting list =
      setting("remedies", remedies, codec, "Those for one finding take turns in this order.");
  static Remedy defaults;
  list.children = remedy_keys(defaults);
  return list;
}

}  // namespace

Setting healing_section(HealingSettings& healing) {
  return section(
      "healing",
      {
          setting("mode", healing.mode, choice<HealingMode>("mode"),
                  "`dry-run` says what it would do; only `enforce` runs a hook."),
          setting("hold", healing.hold, duration(),
                  "How long a finding must last before `serve` asks for a repair."),
          setting("cooldown", healing.cooldown, duration(),
                  "The rest after an attempt. It doubles with each further failure in a row."),
          setting("standalone", healing.standalone, boolean(),
                  "Says that no scheduler limits this node. Disruptive remedies need it."),
          setting("max_attempts", healing.max_attempts, whole_number(1),
                  "For each remedy; kept across restarts and reboots."),
          setting("verify_timeout", healing.verify_timeout, duration(),
                  "How long the finding has to clear, and the ports to return, after a hook."),
          remedies_setting(healing.remedies),
      });
}

}  // namespace ibmedic

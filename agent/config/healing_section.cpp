#include "agent/config/sections.h"
#include "healing/remedies/shipped.h"
#include "host/platform.h"

namespace ibmedic {
namespace {

Codec<Strings> command_line() {
  Codec<Strings> codec = list_of(plain_text());
  codec.type = "a list: program, arguments";
  codec.read = [parse = codec.read](const Yaml& node, const std::string& path) -> Result<Strings> {
    auto words = parse(node, path);
    if (words && !words->empty() && !is_absolute_path(words->front())) {
      return bad_value(node, path,
                       "the program needs its absolute path, since no shell looks for it; found " +
                           quote(words->front()));
    }
    return words;
  };
  return codec;
}

Codec<Commands> commands() {
  Codec<Commands> codec = list_of(command_line());
  codec.type = "a command, or a list of them";
  codec.read = [parse = codec.read](const Yaml& node, const std::string& path) -> Result<Commands> {
    if (node.kind == Yaml::Kind::list && !node.children.empty() &&
        node.children[0].kind == Yaml::Kind::scalar)
      return command_line().read(node, path).then([](const Strings& one) {
        return Result(Commands{one});
      });
    auto list = parse(node, path);
    if (list && contains(*list, Strings())) return bad_value(node, path, "a command is empty");
    return list;
  };
  return codec;
}

Strings shipped_names() {
  Strings names;
  for (const ShippedRemedy& shipped : shipped_remedies()) names.emplace_back(shipped.name);
  return names;
}

// `disruptive` stays unset until the config gives it, so that a shipped remedy can supply its
// default.
struct RemedyDraft {
  Remedy remedy;
  std::optional<bool> disruptive;
};

Settings remedy_keys(RemedyDraft& draft) {
  Remedy& remedy = draft.remedy;
  return {
      setting("name", remedy.name, plain_name(),
              "Its name in metrics and in the journal. Attempts are counted by name. With no `use` "
              "and no `command`, it names a shipped remedy."),
      setting("use", remedy.use, one_of("shipped remedy", shipped_names()),
              "A shipped remedy, under a name of your own."),
      setting("command", remedy.command, command_line(),
              "Your own hook. It is run without a shell."),
      setting("args", remedy.arguments, list_of(plain_text()), "Arguments for the hook."),
      setting("checks", remedy.checks, list_of(one_of("check", check_ids())),
              "The findings that it answers. A shipped remedy has its own by default."),
      setting("timeout", remedy.timeout, duration(1ms),
              "After this the process group of the hook, or of a rollback, is ended."),
      setting(
          "disruptive", draft.disruptive, boolean(),
          "Whether it needs an idle node. By default your own hook does, and a shipped one knows."),
      setting("gates", remedy.gates, commands(),
              "Each must exit with 0. They run in a dry run too."),
      setting("before", remedy.before, commands(),
              "Steps that run before the idle gates are checked."),
      setting("rollback", remedy.rollback, commands(), "Runs when the hook has failed."),
      setting("after", remedy.after, commands(),
              "Steps that always run at the end, once any step has."),
      setting("probe", remedy.probe, boolean(), "Whether `ibmedic probe` must pass too."),
  };
}

Outcome finish_remedy(RemedyDraft& draft) {
  Remedy& remedy = draft.remedy;
  if (remedy.name.empty()) remedy.name = remedy.use;
  if (remedy.name.empty()) return invalid("a remedy needs a name");
  if (!remedy.use.empty() && !remedy.command.empty())
    return invalid("a remedy has either `use` or `command`");
  if (remedy.use.empty() && remedy.command.empty()) {
    if (find_shipped(remedy.name) == nullptr) {
      return invalid("a remedy needs a command, or the name of a shipped one, such as \"" +
                     nearest_name(remedy.name, shipped_names()) + "\"");
    }
    remedy.use = remedy.name;
  }
  const ShippedRemedy* shipped = shipped_hook_of(remedy);
  remedy.disruptive = draft.disruptive.value_or(shipped == nullptr || shipped->disruptive);
  if (shipped != nullptr && shipped->disruptive && !remedy.disruptive)
    return invalid(std::string(shipped->name) + " is disruptive, whatever the config says");
  if (shipped != nullptr && remedy.checks.empty()) {
    for (const CheckId check : shipped->checks) remedy.checks.emplace_back(name_of(check));
  }
  if (remedy.checks.empty()) return invalid("a remedy needs checks, such as [driver_drift]");
  return done;
}

Setting remedies_setting(std::vector<Remedy>& remedies) {
  const auto drafts = list_of(record(remedy_keys, finish_remedy));
  const auto read = [parse = drafts.read](const Yaml& node,
                                          const std::string& path) -> Result<std::vector<Remedy>> {
    const auto list = parse(node, path);
    if (!list) return list.error();
    HealingSettings found;
    for (const RemedyDraft& draft : *list) {
      if (found.find_remedy(draft.remedy.name) != nullptr)
        return bad_value(node.children[found.remedies.size()], path,
                         "duplicate remedy name " + quote(draft.remedy.name));
      found.remedies.push_back(draft.remedy);
    }
    return found.remedies;
  };
  const auto write = [print = drafts.write](const std::vector<Remedy>& list) {
    std::vector<RemedyDraft> written;
    for (const Remedy& remedy : list) written.push_back({remedy, remedy.disruptive});
    return print(written);
  };
  Setting list = setting("remedies", remedies, Codec<std::vector<Remedy>>{drafts.type, read, write},
                         "Those for one finding take turns in this order.");
  static RemedyDraft defaults;
  list.children = remedy_keys(defaults);
  return list;
}

Codec<Window> window() {
  return scalar<Window>("a window", Window::parse,
                        [](const Window& span) { return Yaml::of_text(span.text()); });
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
          setting("rearm_after", healing.rearm_after, duration(1ms),
                  "A remedy gets its attempts back once its checks have been ok for this long, "
                  "within one boot."),
          setting("boot_grace", healing.boot_grace, duration(),
                  "No repair starts this soon after a boot, while cloud-init and extensions may be "
                  "installing."),
          setting("maintenance_windows", healing.maintenance_windows, list_of(window()),
                  "If set, repairs start only inside one, such as `Sat,Sun 02:00-06:00`. In UTC."),
          setting("ignore_processes", healing.ignore_processes, list_of(plain_text()),
                  "Resident daemons whose open RDMA device does not make the node busy, such as "
                  "`nv-fabricmanager`."),
          setting("allow", healing.allow, list_of(choice<Risk>("risk")),
                  "Each opens the one gate of that name."),
          setting("gates", healing.gates, commands(), "Gate commands for every remedy."),
          setting("step_timeout", healing.step_timeout, duration(1ms),
                  "For each gate command, before-step and after-step."),
          setting("verify_timeout", healing.verify_timeout, duration(),
                  "How long the finding has to clear, and the ports to return, after a hook."),
          setting("reboot_sentinel", healing.reboot_sentinel, absolute_file_anywhere(),
                  "The node's file that asks kured for a reboot. On Windows by default "
                  "`reboot-required` in the state directory."),
          setting("hooks_directory", healing.hooks_directory, absolute_file(),
                  "Where the shipped hooks are. By default `libexec/ibmedic` beside the program's "
                  "folder."),
          remedies_setting(healing.remedies),
      });
}

}  // namespace ibmedic

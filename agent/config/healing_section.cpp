#include "agent/config/sections.h"
#include "healing/remedies/shipped.h"
#include "host/platform.h"

namespace ibmedic {
namespace {

Codec<Strings> command_line() {
  Codec<Strings> codec = list_of(plain_text(), Bare::one_word);
  codec.type = "a list: program, arguments";
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) -> Result<Strings> {
    auto words = parse(node, place);
    if (words && !words->empty() && !is_absolute_path(words->front())) {
      return bad_value(node, place,
                       "the program needs its absolute path, since no shell looks for it; found " +
                           quote(words->front()));
    }
    return words;
  };
  return codec;
}

Codec<Commands> commands() {
  Codec<Commands> codec = list_of(command_line(), Bare::one_word);
  codec.type = "a command, or a list of them";
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) -> Result<Commands> {
    if (node.kind == Yaml::Kind::list && !node.children.empty() &&
        node.children[0].kind == Yaml::Kind::scalar)
      return command_line().read(node, place).then([](const Strings& one) {
        return Result(Commands{one});
      });
    auto list = parse(node, place);
    if (list && contains(*list, Strings())) return bad_value(node, place, "a command is empty");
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
      setting("args", remedy.arguments, list_of(plain_text(), Bare::one_word),
              "Arguments for the hook."),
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
    const Strings names = shipped_names();
    const auto index = find_spelling(remedy.name, names);
    if (!index) {
      return invalid("a remedy needs a command, or the name of a shipped one" +
                     did_you_mean(remedy.name, names));
    }
    remedy.use = remedy.name = names[*index];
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

Codec<RemedyDraft> remedy_or_its_name() {
  auto codec = record(remedy_keys, finish_remedy);
  codec.shape.may_be_a_name = true;
  codec.read = [parse = codec.read](const Yaml& node, const Place& place) {
    if (node.kind != Yaml::Kind::scalar || !is_plain_name(node.text)) return parse(node, place);
    Yaml named{.kind = Yaml::Kind::map, .children = {node}, .line = node.line};
    named.children[0].key = "name";
    named.children[0].key_line = node.line;
    return parse(named, place);
  };
  return codec;
}

Setting remedies_setting(std::vector<Remedy>& remedies) {
  const auto drafts = list_of(remedy_or_its_name());
  const auto read = [parse = drafts.read](const Yaml& node,
                                          const Place& place) -> Result<std::vector<Remedy>> {
    const auto list = parse(node, place);
    if (!list) return list.error();
    HealingSettings found;
    for (const RemedyDraft& draft : *list) {
      if (found.find_remedy(draft.remedy.name) != nullptr)
        return bad_value(item_at(node, found.remedies.size()), place,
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
  Setting list = setting("remedies", remedies,
                         Codec<std::vector<Remedy>>{drafts.type, read, write, drafts.shape},
                         "Those for one finding take turns in this order.");
  static RemedyDraft defaults;
  list.children = remedy_keys(defaults);
  return list;
}

Codec<Window> window() {
  const auto parse = [](const std::string& typed) {
    std::string text;
    for (const std::string plain = with_plain_dashes(typed);
         const std::string_view word : split_words(plain)) {
      if (!text.empty() && !text.ends_with('-') && !word.starts_with('-')) text += ' ';
      text += to_lower(word) == "utc" ? "UTC" : word;
    }
    return Window::parse(text);
  };
  return scalar<Window>("a window", parse,
                        [](const Window& span) { return Yaml::of_text(span.text()); });
}

// A process's name can hold a space, so only commas divide, and a text with a space is in doubt.
Codec<Strings> process_names() {
  auto codec = list_of(plain_text(), Bare::commas);
  codec.read = [divided = codec.read, one = list_of(plain_text(), Bare::one_word).read](
                   const Yaml& node, const Place& place) {
    return has_text(node.text, ",") ? divided(node, place) : one(node, place);
  };
  return codec;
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
          setting("maintenance_windows", healing.maintenance_windows,
                  list_of(window(), Bare::one_item),
                  "If set, repairs start only inside one, such as `Sat,Sun 02:00-06:00`. In UTC."),
          setting("ignore_processes", healing.ignore_processes, process_names(),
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

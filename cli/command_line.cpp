#include "cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "agent/build_info.h"
#include "cli/common_flags.h"
#include "cli/respelling.h"

namespace ibmedic {
namespace {

// CLI11 leaves the flags of a group without a name out of the help.
constexpr const char* hidden = "";

CLI::Option* bind_value(CLI::App& owner, const FlagSpec& flag) {
  const auto take_each = [&flag](const CLI::results_t& texts) {
    for (const std::string& text : texts) {
      if (const Outcome taken = flag.take(text); !taken)
        throw CLI::ValidationError(flag.name, taken.error().message);
    }
    return true;
  };
  CLI::Option* option = owner.add_option(flag.name, take_each, flag.help)
                            ->type_name(flag.value)
                            ->default_str(flag.default_value);
  if (flag.value.starts_with('[') && flag.value.ends_with(']')) option->expected(0, 1);
  if (flag.repeats && !flag.name.starts_with('-')) option->expected(1, -1)->allow_extra_args();
  return option->required(!flag.name.starts_with('-'));
}

// CLI11 lets a switch take a value, and would throw past its own handlers for one it cannot read.
std::string fault_in_switch_value(const std::string& value) {
  try {
    CLI::detail::to_flag_value(value);
    return {};
  } catch (const std::logic_error&) {
    return quote(value) + " is neither true nor false";
  }
}

void bind_flags(CLI::App& owner, const Flags& flags) {
  for (const FlagSpec& flag : flags.declared()) {
    const auto turn = [&flag](std::int64_t count) { flag.turn(count > 0); };
    CLI::Option* option =
        flag.turn ? owner.add_flag_function(flag.name, turn, flag.help) : bind_value(owner, flag);
    if (flag.turn) option->check(fault_in_switch_value);
    option->group(flag.help.empty() ? hidden : flag.heading);
    flag.repeats ? option->take_all() : option->take_last();
    if (!flag.excludes.empty()) option->excludes(flag.excludes);
  }
}

// Hands the commands and their flags to CLI11.
class Parser {
 public:
  Parser() {
    app_.fallthrough();
    app_.require_subcommand(0, 1);
    app_.option_defaults()->take_last();
    app_.get_formatter()->column_width(44);
    app_.set_help_flag("-h,--help", "Show this help, or a command's, as `help [COMMAND]` does")
        ->group(common_.heading);
    app_.set_version_flag("--version",
                          "ibmedic " + std::string(program_version()) + " (revision " +
                              std::string(program_revision()) + ")",
                          "Show the version")
        ->group(common_.heading);
    for (const CommandKind& kind : all_commands()) add_command(kind);
    add_common_flags(common_, options_);
    bind_flags(app_, common_);
  }

  Result<CommandLine> parse(const Strings& typed) {
    auto respelt = respell_arguments(typed, flags(Listed::all));
    if (!respelt) return respelt.error();
    Strings& arguments = *respelt;
    std::reverse(arguments.begin(), arguments.end());
    try {
      app_.parse(arguments);
    } catch (const CLI::CallForHelp&) {
      return CommandLine{.text = app_.help()};
    } catch (const CLI::CallForVersion& version) {
      return CommandLine{.text = std::string(version.what()) + "\n"};
    } catch (const CLI::ExtrasError&) {
      return unexpected_argument(app_.remaining(true), named_command(), flags(Listed::shown));
    } catch (const CLI::ParseError& error) {
      return invalid(error.what());
    }
    const CommandKind* chosen =
        named_command() != nullptr ? named_command() : all_commands().data();
    if (const Outcome fits = check_parents_flags(chosen->name); !fits) return fits.error();
    if (!options_.replay_file.empty() && !chosen->replays)
      return invalid("`ibmedic " + std::string(chosen->name) + "` cannot take --replay");
    const BoundCommand& bound = commands_.at(chosen->name);
    for (const auto& finish : {common_.finish, bound.flags.finish}) {
      if (const Outcome finished = finish ? finish(options_) : done; !finished)
        return finished.error();
    }
    keep_given_flags();
    options_.purpose = chosen->purpose;
    return CommandLine{options_, chosen, bound.run};
  }

  enum class Listed { shown, all };

  std::vector<Flag> flags(Listed listed) {
    std::vector<Flag> list;
    const auto add = [&](std::string_view name, CLI::App& owner) {
      for (const CLI::Option* option : owner.get_options()) {
        if ((option->get_group() == hidden && listed == Listed::shown) ||
            (!name.empty() && option == owner.get_help_ptr()))
          continue;
        list.push_back({std::string(name),
                        option->nonpositional() ? "--" + option->get_lnames()[0] : "",
                        option->get_expected_max() > 0 ? option->get_type_name() : "",
                        option->get_default_str(), option->get_description()});
      }
    };
    add("", app_);
    for (const CommandKind& kind : all_commands()) add(kind.name, command(kind.name));
    return list;
  }

 private:
  struct BoundCommand {
    CLI::App* app = nullptr;
    Flags flags;
    RunCommand run;
  };

  CLI::App& command(std::string_view name) { return *commands_.at(name).app; }

  void add_command(const CommandKind& kind) {
    const auto space = kind.name.find(' ');
    CLI::App& parent = space == std::string_view::npos ? app_ : command(kind.name.substr(0, space));
    BoundCommand& bound = commands_[kind.name];
    bound.app =
        parent.add_subcommand(std::string(kind.name.substr(space + 1)), std::string(kind.summary));
    bound.app->group("Commands")
        ->footer((kind.example.empty() ? "" : "Example: " + std::string(kind.example) + "\n\n") +
                 "`ibmedic --help` lists the flags that every command takes.");
    bound.run = kind.set_up(bound.flags);
    bind_flags(*bound.app, bound.flags);
  }

  void keep_given_flags() {
    for (const CLI::Option* option : app_.get_options()) {
      for (const std::string& value : option->results())
        options_.all_flags.push_back("--" + option->get_lnames()[0] + "=" + value);
      if (option->count() > 0 && option->get_group() != serving_heading) {
        options_.common_flags.push_back("--" + option->get_lnames()[0] + "=" +
                                        option->results().back());
      }
    }
  }

  const CommandKind* named_command() {
    const CommandKind* named = nullptr;
    for (const CommandKind& kind : all_commands()) {
      if (command(kind.name).parsed()) named = &kind;
    }
    return named;
  }

  Outcome check_parents_flags(std::string_view name) {
    const std::string_view parent = name.substr(0, name.find(' '));
    for (const FlagSpec& flag : commands_.at(parent).flags.declared()) {
      if (parent != name && !flag.is_inherited && command(parent).count(flag.name) > 0)
        return invalid("`ibmedic " + std::string(name) + "` cannot take " + flag.name);
    }
    return done;
  }

  CLI::App app_{
      "Watches a node's InfiniBand, says what is wrong with it, and repairs driver drift.",
      "ibmedic"};
  std::map<std::string_view, BoundCommand> commands_;
  Flags common_;
  Options options_;
};

}  // namespace

Result<CommandLine> parse_command_line(const Strings& arguments) {
  return Parser().parse(arguments);
}

std::vector<Flag> all_flags() { return Parser().flags(Parser::Listed::shown); }

}  // namespace ibmedic

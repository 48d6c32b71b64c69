#include "manual.h"

#include <fmt/core.h>

#include "cli/command_line.h"
#include "collectors/collection.h"

namespace ibmedic {
namespace {

// `code` becomes bold.
std::string roff(std::string_view text) {
  std::string escaped = "\\&";
  bool in_code = false;
  for (const char letter : text) {
    if (letter == '`') {
      escaped += std::exchange(in_code, !in_code) ? "\\fR" : "\\fB";
    } else {
      escaped += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : std::string(1, letter);
    }
  }
  return escaped;
}

std::string item(const std::string& term, const std::string& text) {
  return fmt::format(".TP\n{}\n{}\n", roff(term), roff(text));
}

std::string flag_items(std::string_view command) {
  std::string text;
  for (const Flag& flag : all_flags()) {
    if (flag.command != command) continue;
    text += item(
        flag.name.empty() ? flag.value : fmt::format("`{}` {}", flag.name, flag.value),
        flag.help + "." +
            (flag.default_value.empty() ? "" : " The default is `" + flag.default_value + "`."));
  }
  return text;
}

// What may follow a flag, as options of compgen.
std::string values_of(const Flag& flag) {
  std::string words = flag.value;
  std::replace(words.begin(), words.end(), '|', ' ');
  if (words != flag.value) return "-W '" + words + "'";
  if (flag.value == "ID,...") return "-W \"$checks\"";
  return flag.value == "DIR" ? "-d" : flag.value == "FILE" ? "-f" : "-W ''";
}

}  // namespace

std::string man_page() {
  std::string page = R"(.TH IBMEDIC 8 "" ibmedic
.SH NAME
ibmedic \- watch, diagnose and repair a node's InfiniBand
.SH SYNOPSIS
.B ibmedic
.RI [ command "] [" flags ]
.SH DESCRIPTION
Reads a node's RDMA ports, cards, driver, IPoIB and Azure extension, serves them to Prometheus,
says what is wrong, and can install the driver again when it has drifted.
It needs no config, and repairs nothing until healing.mode is enforce.
.SH COMMANDS
)";
  for (const CommandKind& command : all_commands()) {
    page += item(fmt::format("`{}`", command.name), std::string(command.summary) + ".");
    if (const std::string own = flag_items(command.name); !own.empty())
      page += ".RS\n" + own + ".RE\n";
  }
  page += ".SH FLAGS\n" + flag_items("") + ".SH CHECKS\n";
  for (const Check& check : all_checks())
    page += item(fmt::format("`{}` ({})", check.id, name_of(check.severity)),
                 std::string(check.fires_when));
  return page + R"(.SH EXIT STATUS
For check and probe: 0 ok, 1 warning, 2 critical, 3 unknown.
For heal: 0 healed or nothing to do, 1 blocked or waiting, 2 failed.
For every command, bad usage or a bad config gives 3.
.SH FILES
.TP
.I /etc/ibmedic/config.yaml
The config.
.TP
.I /var/lib/ibmedic
The checks' history and the healing journal.
)";
}

std::string bash_completion() {
  std::string commands;
  std::string own_flags;
  std::string values;
  std::map<std::string, Strings> words{{"", {}}};  // by the command so far
  for (const CommandKind& command : all_commands()) {
    const auto space = command.name.find(' ');
    words[std::string(space == std::string_view::npos ? "" : command.name.substr(0, space))]
        .emplace_back(command.name.substr(space + 1));
    commands += fmt::format("{}'{}'", commands.empty() ? "" : " | ", command.name);
  }
  Strings flags;
  for (const Flag& flag : all_flags()) {
    if (flag.name.empty()) continue;
    (flag.command.empty() ? flags : words[flag.command]).push_back(flag.name);
    if (flag.value.empty() || (flag.value.starts_with('[') && flag.value.ends_with(']'))) continue;
    values += fmt::format("    {}:{}) how=({}) ;;\n",
                          flag.command.empty() ? "*" : "'" + flag.command + "'", flag.name,
                          values_of(flag));
  }
  for (const std::string& collector : collector_names())
    flags.push_back("--no-collector." + collector);
  for (const auto& [command, list] : words)
    own_flags += fmt::format("    '{}') words='{}' ;;\n", command, join(list, " "));

  return fmt::format(R"(# shellcheck shell=bash
# Bash completion for ibmedic. It is made by tests/cli/manual.cpp.
_ibmedic() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} flag=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command='' words='' word how
  local checks='{}'
  local flags='{}'
  [[ $flag != = ]] || flag=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $current != = ]] || current=''
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    word=${{command:+$command }}$word
    case $word in {}) command=$word ;; esac
  done
  case $command in
{}  esac
  how=(-W "$words")
  [[ $command != capture ]] || how=(-f)
  [[ $current != -* ]] || how=(-W "$words $flags")
  case $command:$flag in
{}  esac
  mapfile -t COMPREPLY < <(compgen "${{how[@]}}" -- "$current")
}}
complete -o filenames -F _ibmedic ibmedic
)",
                     join(check_ids(), " "), join(flags, " "), commands, own_flags, values);
}

}  // namespace ibmedic

#include "cli/respelling.h"

#include <fmt/core.h>

#include "base/spelling.h"

namespace ibmedic {
namespace {

Strings command_names() {
  Strings names;
  for (const CommandKind& kind : all_commands()) names.emplace_back(kind.name);
  return names;
}

bool is_flag_for(const Flag& flag, std::string_view command) {
  return flag.command.empty() || flag.command == command ||
         flag.command == command.substr(0, command.find(' '));
}

bool takes_an_argument(std::string_view command, const std::vector<Flag>& flags) {
  return std::any_of(flags.begin(), flags.end(), [&](const Flag& flag) {
    return flag.name.empty() && flag.command == command;
  });
}

bool needs_a_value(const Flag& flag) {
  return !flag.value.empty() && !(flag.value.starts_with('[') && flag.value.ends_with(']'));
}

// A device's name may begin with a dash, and advice prints it so. No flag has a colon in its name.
bool is_port_with_dash(std::string_view word) {
  return word.starts_with('-') && word.find(':') < word.find('=');
}

// Two commands can have a flag of one name, so the command that was named so far comes first.
const Flag* find_flag(std::string_view name, std::string_view command,
                      const std::vector<Flag>& flags) {
  const std::string bare = bare_name(name);
  const Flag* found = nullptr;
  for (const Flag& flag : flags) {
    if (flag.name.empty() || (flag.name != name && bare_name(flag.name) != bare)) continue;
    if (found == nullptr || is_flag_for(flag, command)) found = &flag;
  }
  return found;
}

Error unknown_command(const std::string& name) {
  const std::string hint = did_you_mean(name, command_names());
  return invalid("unknown command " + quote(name) +
                 (hint.empty() ? "; `ibmedic help` lists them" : hint));
}

Error unknown_flag(const std::string& name, std::string_view command,
                   const std::vector<Flag>& flags) {
  Strings owners;
  Strings known;
  for (const Flag& flag : flags) {
    if (flag.name == name) owners.push_back("`ibmedic " + flag.command + "`");
    if (!flag.name.empty() && (command.empty() || is_flag_for(flag, command)))
      known.push_back(flag.name);
  }
  if (!owners.empty()) return invalid(name + " is a flag of " + join(owners, ", "));
  return invalid("unknown flag " + quote(name) + did_you_mean(name, known));
}

}  // namespace

Result<Strings> respell_arguments(const Strings& typed, const std::vector<Flag>& flags) {
  const Strings commands = command_names();
  Strings words;
  Strings operands;
  std::string command;
  bool wants_help = false;
  for (auto word = typed.begin(); word != typed.end(); ++word) {
    if (*word == "--") {
      operands.insert(operands.end(), word + 1, typed.end());
      break;
    }
    if (is_port_with_dash(*word) && takes_an_argument(command, flags)) {
      operands.push_back(*word);
      continue;
    }
    words.push_back(*word);
    if (with_plain_dashes(*word).starts_with('-')) {
      const std::string name = word->substr(0, word->find('='));
      const Flag* flag = find_flag(name, command, flags);
      if (flag == nullptr) continue;
      words.back().replace(0, name.size(), flag->name);
      if (needs_a_value(*flag) && name == *word && word + 1 != typed.end())
        words.push_back(*++word);
      continue;
    }
    if (takes_an_argument(command, flags)) continue;
    const std::string longer = command.empty() ? *word : command + " " + *word;
    const auto index = word->empty() ? std::nullopt : find_spelling(longer, commands);
    if (to_lower(*word) == "help") {
      wants_help = true;
      words.pop_back();
    } else if (to_lower(longer) == "version") {
      words.back() = "--version";
    } else if (index && commands[*index].starts_with(command) && commands[*index] != command) {
      words.pop_back();
      command = commands[*index];
    } else if (wants_help) {
      return unknown_command(longer);
    }
  }
  // The command goes first, since the parser knows its flags only from there on.
  const auto parts = split_words(command);
  const Strings names(parts.begin(), parts.end());
  words.insert(words.begin(), names.begin(), names.end());
  if (wants_help) words.emplace_back("--help");
  if (!operands.empty()) words.emplace_back("--");
  words.insert(words.end(), operands.begin(), operands.end());
  return words;
}

Error unexpected_argument(const Strings& words, const CommandKind* command,
                          const std::vector<Flag>& flags) {
  const std::string word = words.empty() ? "" : words[0];
  const std::string name(command == nullptr ? "" : command->name);
  if (word.starts_with('-')) return unknown_flag(word.substr(0, word.find('=')), name, flags);
  if (command == nullptr) return unknown_command(word);
  Strings nested;
  for (const std::string& other : command_names()) {
    if (other.starts_with(name + " ")) nested.push_back(other.substr(name.size() + 1));
  }
  std::string hint = did_you_mean(word, nested);
  if (word.ends_with(".yaml") || word.ends_with(".yml"))
    hint = "; name a config with --config.file";
  return invalid(fmt::format("`ibmedic {}` cannot take {}{}", name, quote(word), hint));
}

}  // namespace ibmedic

#include "healing/gates/command_code.h"

#include <span>
#include <utility>

#include "base/path.h"
#include "host/platform.h"

namespace ibmedic {
namespace {

// A program that runs what its arguments name.
struct Starter {
  enum class Runs { command, shell_script, other_script };

  std::string_view names;
  Runs runs = Runs::command;
  // The short options that take a value, and those whose value is the code itself.
  std::string_view with_value;
  std::string_view with_code;
  // How many arguments stand before the command, not counting numbers.
  int operands = 0;
};

constexpr Starter starters[] = {
    {"sh bash dash ash ksh mksh zsh csh tcsh fish", Starter::Runs::shell_script, "oO", "c"},
    {". source", Starter::Runs::shell_script},
    {"python platform-python", Starter::Runs::other_script, "WX", "cm"},
    {"perl ruby node", Starter::Runs::other_script, "IMr", "eE"},
    {"env", Starter::Runs::command, "uCa", "S"},
    {"sudo doas", Starter::Runs::command, "ugCDRTUprt"},
    {"su runuser", Starter::Runs::command, "gGsw", "c", 1},
    {"timeout", Starter::Runs::command, "ks"},
    {"flock", Starter::Runs::command, "wE", "c", 1},
    {"chroot", Starter::Runs::command, "", "", 1},
    {"nice ionice", Starter::Runs::command, "cn"},
    {"stdbuf", Starter::Runs::command, "ioe"},
    {"time", Starter::Runs::command, "fo"},
    {"numactl", Starter::Runs::command, "CNimp"},
    {"nsenter", Starter::Runs::command, "tSG"},
    {"unshare", Starter::Runs::command, "RwSG"},
    {"systemd-run", Starter::Runs::command, "pEuMH"},
    {"systemd-cat", Starter::Runs::command, "pt"},
    {"nohup setsid chrt taskset setpriv prlimit busybox systemd-inhibit eatmydata"},
    {"exec command if then else elif do while until ! {"},
};

bool starts_at_root(std::string_view word) {
  return word.starts_with('/') || is_absolute_path(word);
}

// A version at the end of a name, as in python3.11, does not matter.
const Starter* find_starter(std::string_view word) {
  std::string_view name = base_name(word);
  if (name != ".") name = name.substr(0, name.find_last_not_of("0123456789.") + 1);
  for (const Starter& starter : starters) {
    if (contains(split_words(starter.names), name)) return &starter;
  }
  return nullptr;
}

class CodeFinder {
 public:
  using Words = std::span<const std::string>;

  explicit CodeFinder(std::vector<CodeFile>& files) : files_(files) {}

  void follow_command(Words words) {
    while (!words.empty()) {
      const std::string& program = words.front();
      if (has_text(program, "/")) add(program);
      const Starter* starter = find_starter(program);
      if (starter == nullptr) return;
      if (base_name(program) == "nsenter") must_exist_ = false;
      words = follow_arguments(*starter, words.subspan(1));
    }
  }

 private:
  // A hook starts in the root folder. A word that a shell would expand names no one file.
  void add(const std::string& word) {
    if (!must_exist_ && word.find_first_of("$*?<>~") != std::string::npos) return;
    files_.push_back({root_ + (starts_at_root(word) ? "" : "/") + word, must_exist_});
  }

  // This is no parser of the shell's language. It takes the first words of each simple command.
  void follow_shell_text(std::string text) const {
    std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
    std::replace_if(
        text.begin(), text.end(),
        [](char letter) {
          return has_text(";&|()`", {&letter, 1});
        },
        '\n');
    for (const std::string_view line : split(text, '\n')) {
      Strings words;
      for (const std::string_view word : split_words(line)) {
        if (!words.empty() || !has_text(word, "=")) words.emplace_back(word);
      }
      CodeFinder inner = *this;
      inner.must_exist_ = false;
      inner.follow_command(words);
    }
  }

  // Returns the command that the arguments end in, if there is one.
  Words follow_arguments(const Starter& starter, Words words) {
    const bool runs_command = starter.runs == Starter::Runs::command;
    int operands = starter.operands;
    bool is_code = false;
    bool may_be_value = false;
    for (; !words.empty(); words = words.subspan(1)) {
      const std::string& word = words.front();
      const bool follows_long_option = std::exchange(may_be_value, false);
      if (word.starts_with("--")) {
        is_code |= word == "--command";
        if (word.starts_with("--command=")) follow_shell_text(word.substr(word.find('=') + 1));
        may_be_value = word != "--" && !has_text(word, "=");
      } else if (word.starts_with('-') || word.starts_with('+')) {
        const auto valued = word.find_first_of(starter.with_value);
        is_code |= word.find_first_of(starter.with_code) < valued;
        if (valued == word.size() - 1 && words.size() > 1) words = words.subspan(1);
      } else if (is_code) {
        if (starter.runs != Starter::Runs::other_script) follow_shell_text(word);
        break;
      } else if (runs_command && is_setting(word)) {
        continue;
      } else if (follows_long_option && operands == 0 && find_starter(word) == nullptr) {
        // It is not known which long options take a value, so both readings are followed.
        if (word.starts_with('/')) files_.push_back({root_ + word, false});
        must_exist_ = false;
      } else if (operands > 0) {
        --operands;
        if (starter.names == "chroot") root_ += word;
      } else if (runs_command) {
        return words;
      } else {
        add(word);
        break;
      }
    }
    return {};
  }

  // A variable, a duration, a priority or a mask.
  static bool is_setting(const std::string& word) {
    return word.find_first_not_of("0123456789abcdef") == std::string::npos || is_digit(word[0]) ||
           word.find('=') < word.find('/');
  }

  std::vector<CodeFile>& files_;
  std::string root_;
  bool must_exist_ = true;
};

}  // namespace

std::vector<CodeFile> code_of(const Strings& command) {
  std::vector<CodeFile> files{{command[0]}};
  const std::string program = to_lower(base_name(with_slashes(command[0])));
  if (find_starter(command[0]) != nullptr) {
    files.clear();
    CodeFinder(files).follow_command(command);
  } else if (command.size() > 1 && starts_at_root(command[1]) &&
             ((program.ends_with("sh") && !program.ends_with(".sh")) ||
              program.starts_with("python"))) {
    // The name suggests an interpreter that has no row above.
    files.push_back({command[1]});
  }
  for (std::size_t index = 1; index < command.size(); ++index) {
    const std::string word = to_lower(command[index]);
    if (word.ends_with(".ps1") || word.ends_with(".cmd") || word.ends_with(".bat"))
      files.push_back({command[index]});
  }
  return files;
}

}  // namespace ibmedic

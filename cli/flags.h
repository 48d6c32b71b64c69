// Flags as plain declarations, so that only command_line.cpp has to compile the parser's library.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/text.h"
#include "base/time.h"

namespace ibmedic {

struct Options;

struct FlagSpec {
  using Take = std::function<Outcome(const std::string& text)>;

  std::string name;   // A name without dashes is a positional argument, which must be given.
  std::string value;  // Its name in the help. One that is all in brackets may be left out.
  std::string help;   // A flag without help is hidden.
  std::string heading;
  Take take;
  std::function<void(bool on)> turn;  // A switch has this in place of `take`.
  std::string default_value;
  bool repeats = false;      // Otherwise only the last one counts.
  bool is_inherited = true;  // Otherwise a nested command refuses this flag of its parent.
  std::string excludes;      // The name of a flag that was declared earlier.
};

// Each function declares one flag. Parsing writes to `field`, which must live until then.
class Flags {
 public:
  FlagSpec& add(std::string name, std::string value, std::string help, FlagSpec::Take take);
  FlagSpec& add_switch(std::string name, std::string help, std::function<void(bool on)> turn);
  FlagSpec& add_switch(std::string name, bool& field, std::string help);
  FlagSpec& add_text(std::string name, std::string value, std::string& field, std::string help);
  FlagSpec& add_texts(std::string name, std::string value, Strings& field, std::string help);
  FlagSpec& add_duration(std::string name, Duration& field, Duration least, std::string help);
  // A switch that may be given a duration, and otherwise stands for the `usual` one.
  FlagSpec& add_timed_switch(std::string name, std::optional<Duration>& field, Duration usual,
                             const std::string& help);
  // `take` gets the index of the word that was chosen.
  FlagSpec& add_choice(std::string name, const Strings& words, std::string help,
                       const std::function<void(int)>& take);
  // Declares --format, and --json if that is one of them. The first format is the default.
  FlagSpec& add_format(std::string& field, const Strings& formats);
  FlagSpec& add_check_list(std::string name, Strings& field, std::string help);

  const std::deque<FlagSpec>& declared() const { return declared_; }

  // The help lists the flags that are declared from now on under this.
  std::string heading = "Flags";
  // Runs once all flags are parsed, for what depends on several of them.
  std::function<Outcome(Options& options)> finish;

 private:
  std::deque<FlagSpec> declared_;
};

}  // namespace ibmedic

#include "cli/flags.h"

#include "base/spelling.h"
#include "health/checks/list.h"

namespace ibmedic {

FlagSpec& Flags::add(std::string name, std::string value, std::string help, FlagSpec::Take take) {
  return declared_.emplace_back(FlagSpec{.name = std::move(name),
                                         .value = std::move(value),
                                         .help = std::move(help),
                                         .heading = heading,
                                         .take = std::move(take)});
}

FlagSpec& Flags::add_switch(std::string name, std::string help, std::function<void(bool on)> turn) {
  FlagSpec& flag = add(std::move(name), "", std::move(help), nullptr);
  flag.turn = std::move(turn);
  return flag;
}

FlagSpec& Flags::add_switch(std::string name, bool& field, std::string help) {
  return add_switch(std::move(name), std::move(help), [&field](bool on) { field = on; });
}

FlagSpec& Flags::add_text(std::string name, std::string value, std::string& field,
                          std::string help) {
  const auto take = [&field](const std::string& text) -> Outcome {
    if (text.empty()) return invalid("it needs a value");
    field = text;
    return done;
  };
  FlagSpec& flag = add(std::move(name), std::move(value), std::move(help), take);
  flag.default_value = field;
  return flag;
}

FlagSpec& Flags::add_texts(std::string name, std::string value, Strings& field, std::string help) {
  const auto take = [&field](const std::string& text) -> Outcome {
    field.push_back(text);
    return done;
  };
  FlagSpec& flag = add(std::move(name), std::move(value), std::move(help), take);
  flag.repeats = true;
  return flag;
}

FlagSpec& Flags::add_duration(std::string name, Duration& field, Duration least, std::string help) {
  const auto take = [&field, least](const std::string& text) -> Outcome {
    const auto length = parse_typed_duration(text);
    if (!length) return length.error();
    if (*length < least) return invalid("it must be at least " + format_duration(least));
    field = *length;
    return done;
  };
  FlagSpec& flag = add(std::move(name), "DURATION", std::move(help), take);
  flag.default_value = format_duration(field);
  return flag;
}

FlagSpec& Flags::add_timed_switch(std::string name, std::optional<Duration>& field, Duration usual,
                                  const std::string& help) {
  const auto take = [&field, usual](const std::string& text) -> Outcome {
    const auto length = text.empty() ? usual : parse_typed_duration(text);
    if (!length) return length.error();
    field = std::max<Duration>(*length, 10ms);
    return done;
  };
  return add(std::move(name), "[DURATION]",
             help + "; " + format_duration(usual) + " if none is given", take);
}

FlagSpec& Flags::add_choice(std::string name, const Strings& words, std::string help,
                            const std::function<void(int)>& take) {
  const auto choose = [=](const std::string& text) -> Outcome {
    const auto index = find_spelling(text, words);
    if (!index) return invalid(quote(text) + " is not one of " + join(words, ", "));
    take(static_cast<int>(*index));
    return done;
  };
  return add(std::move(name), join(words, "|"), std::move(help), choose);
}

FlagSpec& Flags::add_format(std::string& field, const Strings& formats) {
  FlagSpec& flag = add_choice("--format", formats, "The output's form",
                              [&field, formats](int index) { field = formats[index]; });
  flag.default_value = field = formats.front();
  if (contains(formats, "json")) {
    add_switch("--json", "The same as --format json", [&field](bool on) {
      if (on) field = "json";
    });
  }
  return flag;
}

FlagSpec& Flags::add_check_list(std::string name, Strings& field, std::string help) {
  const auto take = [&field](const std::string& text) -> Outcome {
    const Strings& known = check_ids();
    const auto ids = split_typed_list(text);
    if (ids.empty()) return invalid("it needs the id of a check");
    for (const std::string_view id : ids) {
      const auto index = find_spelling(id, known);
      if (!index) return unknown_name("check", id, known);
      field.push_back(known[*index]);
    }
    return done;
  };
  FlagSpec& flag = add(std::move(name), "ID,...", std::move(help), take);
  flag.repeats = true;
  return flag;
}

}  // namespace ibmedic

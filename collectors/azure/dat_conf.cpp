#include "collectors/azure/dat_conf.h"

#include <cctype>

#include "base/text.h"

namespace ibmedic {
namespace {

constexpr std::size_t record_fields = 8;

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

// Inside quotes a backslash escapes the next character. Outside them it is an ordinary character.
Result<Strings> fields_of(std::string_view line) {
  Strings fields;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (is_blank(line[at])) continue;
    if (line[at] == '#') break;
    std::string& field = fields.emplace_back();
    if (line[at] != '"') {
      while (at < line.size() && !is_blank(line[at])) field += line[at++];
      continue;
    }
    while (++at < line.size() && line[at] != '"') {
      if (line[at] == '\\' && at + 1 < line.size()) ++at;
      field += line[at];
    }
    if (at == line.size()) return invalid("a quote is not closed");
  }
  return fields;
}

bool ends_in_two_numbers(std::string_view text, std::size_t parts_before) {
  const auto parts = split(text, '.');
  return parts.size() == parts_before + 2 && all_digits(parts[parts_before]) &&
         all_digits(parts[parts_before + 1]);
}

Result<Strings> sound_record(std::string_view line) {
  auto fields = fields_of(line);
  if (!fields) return fields;
  const Strings& field = *fields;
  // After a quote or a space, the CR is a field of its own.
  const bool ends_in_cr = field.size() > record_fields
                              ? field.back() == "\r"
                              : field.size() == record_fields && field.back().ends_with('\r');
  if (ends_in_cr)
    return invalid("the file has CRLF line ends, and the library drops every such record");
  if (field.size() != record_fields)
    return invalid("it has " + count_of(field.size(), "field") + ", not 8");
  if (!field[1].starts_with('u') || !ends_in_two_numbers(field[1].substr(1), 0))
    return invalid("its API version is " + quote(field[1]) + ", not one like u2.0");
  if (!field[2].starts_with("threadsafe") && !field[2].starts_with("nonthreadsafe"))
    return invalid("its third field is neither threadsafe nor nonthreadsafe");
  if (!field[3].starts_with("default")) return invalid("it is not marked default");
  if (!ends_in_two_numbers(field[5], 1))
    return invalid("its provider version is " + quote(field[5]) + ", not one like dapl.2.0");
  return fields;
}

}  // namespace

DaplProvider find_dapl_provider(std::string_view text, std::string_view name) {
  DaplProvider dropped;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const auto words = split_words(line);
    if (words.empty() || (words[0] != name && words[0] != "\"" + std::string(name) + "\""))
      continue;
    const auto record = sound_record(line);
    if (!record) {
      if (dropped.line == 0) dropped = {.line = number, .dropped_because = record.error().message};
      continue;
    }
    const auto parameters = split_words((*record)[6]);
    return {.line = number,
            .library = printable((*record)[4], 1024),
            .adapter = parameters.empty() ? "" : printable(parameters[0]),
            .port = parameters.size() < 2 ? "" : printable(parameters[1])};
  }
  return dropped;
}

std::string expand_variables(
    std::string_view text,
    const std::function<Reading<std::string>(const std::string&)>& value_of) {
  std::string expanded;
  while (!text.empty()) {
    const std::string_view open = text.substr(0, text.starts_with("${") ? 2 : 1);
    const std::string_view close = open == "%" ? "%" : open == "${" ? "}" : "";
    std::size_t end = open.size();
    while (end < text.size() &&
           (text[end] == '_' || std::isalnum(static_cast<unsigned char>(text[end])) != 0))
      ++end;
    const bool is_variable =
        (open[0] == '$' || open == "%") && end > open.size() && text.substr(end).starts_with(close);
    const auto value =
        is_variable ? value_of(std::string(text.substr(open.size(), end - open.size()))) : Error{};
    expanded += value ? std::string_view(*value) : text.substr(0, 1);
    text.remove_prefix(value ? end + close.size() : 1);
  }
  return expanded;
}

}  // namespace ibmedic

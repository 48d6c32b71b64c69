#include "collectors/azure/extension_status.h"

#include "base/json.h"
#include "base/spelling.h"
#include "collectors/azure/waagent_conf.h"

namespace ibmedic {
namespace {

constexpr std::string_view known_words[] = {"success",    "transitioning", "warning",
                                            "error",      "ready",         "notready",
                                            "installing", "unresponsive"};

Result<std::int64_t> code_of(const Json& json) {
  // Handlers are scripts in many languages, and write 14 as "14", 14.0 or "0x0e" too.
  auto code = json.integer();
  if (code.failed()) code = parse_typed_integer(json.text().value_or(json.dump()));
  // Windows shows a negative exit code as the unsigned 32-bit number with the same bits.
  if (code && *code >= 1LL << 31 && *code < 1LL << 32) *code -= 1LL << 32;
  return code;
}

}  // namespace

Result<std::string> extract_status(OpenFile& file) {
  const auto bytes = file.read_all(agent_file_limit);
  if (!bytes) return bytes.error();
  // The status and the code are ASCII. Other bytes are replaced, since a message in Windows's ANSI
  // code page would make the whole JSON invalid.
  std::string text = decode_text(*bytes);
  std::replace_if(
      text.begin(), text.end(), [](char letter) { return (letter & 0x80) != 0; }, '?');
  const auto document = Json::parse(text);
  if (!document) return document.error();

  const auto reports = document->items();
  Json report = reports.empty() ? *document : reports[0];
  if (const Json inner = report.member_in_any_case("status"); inner.is_object()) report = inner;
  const auto word = report.member_in_any_case("status").text();
  if (!word) return invalid("it has no status");
  const std::string status = to_lower(trim(*word));
  if (!contains(known_words, status))
    return invalid("its status is not success, transitioning, warning or error");
  const auto code = code_of(report.member_in_any_case("code"));
  return code ? status + " " + std::to_string(*code) : status;
}

StatusLine parse_status_line(std::string_view line) {
  const auto words = split_words(line);
  return {.status = words.empty() ? "" : printable(words[0]),
          .code = words.size() > 1 ? parse_signed(words[1]) : Reading<std::int64_t>()};
}

}  // namespace ibmedic

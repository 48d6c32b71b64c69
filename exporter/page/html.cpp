// A template library would be larger than the page, and this type escapes all text by default.
#include "exporter/page/html.h"

#include "base/text.h"

namespace ibmedic {

Html::Html(std::string_view text) {
  for (const char letter : printable(text, 16384)) {
    markup_ += has_text("<>&\"'", {&letter, 1}) ? "&#" + std::to_string(letter) + ";"
                                                : std::string(1, letter);
  }
}

Html Html::element(const char* name, Attributes attributes, const Html& content) {
  Html html;
  html.markup_ = std::string("<") + name;
  for (const auto& [key, value] : attributes)
    html.markup_ += std::string(" ") + key + "=\"" + Html(value).markup_ + "\"";
  html.markup_ += ">";
  const bool is_void = contains(Strings{"meta", "link"}, name);
  if (!is_void) html.markup_ += content.markup_ + "</" + name + ">";
  return html;
}

}  // namespace ibmedic

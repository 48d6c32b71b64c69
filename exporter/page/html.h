#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace ibmedic {

// A piece of a page. Plain text is escaped as it becomes one, so text from the host cannot turn
// into markup.
class Html {
 public:
  using Attributes = std::initializer_list<std::pair<const char*, std::string>>;

  Html() = default;
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}

  static Html element(const char* name, Attributes attributes, const Html& content = {});

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }
  friend Html operator+(Html one, const Html& other) { return one += other; }

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

inline Html tag(const char* name, const Html& content) { return Html::element(name, {}, content); }
inline Html tag(const char* name, std::string_view classes, const Html& content) {
  return Html::element(name, {{"class", std::string(classes)}}, content);
}

}  // namespace ibmedic

// The parts of base/text.h that know about encodings.
#include "base/text.h"

namespace ibmedic {
namespace {

constexpr char32_t replacement = 0xFFFD;

bool is_surrogate(char32_t point) { return point >= 0xD800 && point <= 0xDFFF; }

void append_utf8(std::string& out, char32_t point) {
  if (point < 0x80) {
    out += static_cast<char>(point);
    return;
  }
  int following = 1;
  if (point >= 0x800) following = point < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xFF80U >> following) | (point >> (6 * following)));
  while (following-- > 0) out += static_cast<char>(0x80 | ((point >> (6 * following)) & 0x3F));
}

// Removes one character from `text`. A byte that starts no valid sequence gives U+FFFD.
char32_t take_utf8(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return replacement;
  std::size_t following = 1;
  if (lead >= 0xE0) following = lead < 0xF0 ? 2 : 3;
  if (text.size() < following) return replacement;
  char32_t point = lead & (0x3FU >> following);
  for (const char byte : text.substr(0, following)) {
    if ((byte & 0xC0) != 0x80) return replacement;
    point = point << 6 | (byte & 0x3F);
  }
  const bool overlong = (following == 2 && point < 0x800) || (following == 3 && point < 0x10000);
  if (overlong || is_surrogate(point) || point > 0x10FFFF) return replacement;
  text.remove_prefix(following);
  return point;
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) -> char32_t {
    const auto high = static_cast<unsigned char>(bytes[big_endian ? at : at + 1]);
    const auto low = static_cast<unsigned char>(bytes[big_endian ? at + 1 : at]);
    return high << 8 | low;
  };
  std::string text;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t point = unit(at);
    if ((point & 0xFC00) == 0xD800 && at + 3 < bytes.size() && (unit(at + 2) & 0xFC00) == 0xDC00) {
      at += 2;
      point = 0x10000 + ((point & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_utf8(text, is_surrogate(point) ? replacement : point);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), true);
  // With no mark, UTF-16 shows by the zero half of its first ASCII character.
  if (bytes.size() >= 2 && (bytes[0] == 0) != (bytes[1] == 0)) {
    return from_utf16(bytes, bytes[0] == 0);
  }
  return std::string(bytes);
}

}  // namespace

std::string printable(std::string_view text, std::size_t limit) {
  std::string out;
  while (!text.empty()) {
    const char32_t point = take_utf8(text);
    const bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
    const std::size_t before = out.size();
    append_utf8(out, control ? U' ' : point);
    if (out.size() > limit) {
      out.resize(before);
      break;
    }
  }
  return out;
}

std::string decode_text(std::string_view bytes) {
  const std::string utf8 = to_utf8(bytes);
  std::string text;
  for (std::size_t at = 0; at < utf8.size(); ++at) {
    if (utf8[at] != '\r') {
      text += utf8[at];
    } else if (utf8[at + 1] != '\n') {
      text += '\n';
    }
  }
  return text;
}

}  // namespace ibmedic

// The parts of base/text.h that know about encodings. RapidJSON does the decoding.
#include <rapidjson/encodedstream.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include "base/text.h"

namespace ibmedic {
namespace {

constexpr unsigned replacement_character = 0xFFFD;

// Lets RapidJSON's encoders write into a string.
struct StringSink {
  std::string text;
  void Put(char byte) { text += byte; }  // NOLINT(readability-identifier-naming)
};

// Unicode's own line ends count too, and so do the marks that turn the text after them round.
bool is_control_character(unsigned point) {
  return point < 0x20 || (point >= 0x7F && point < 0xA0) || point == 0x061C || point == 0x200E ||
         point == 0x200F || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069);
}

std::string to_utf8(std::string_view bytes) {
  // RapidJSON's stream reads one character ahead. The padding keeps it from reaching the end of its
  // memory before the last real character, which could not be told from a NUL in the text.
  const std::string padded = std::string(bytes) + "    ";
  rapidjson::MemoryStream memory(padded.data(), padded.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(memory);
  // UTF-8 needs no conversion. It is not validated either, since a single letter in a Windows code
  // page must not make the rest of a file unreadable.
  if (input.GetType() == rapidjson::kUTF8) return std::string(bytes.substr(input.Tell() - 1));
  StringSink utf8;
  while (input.Tell() <= bytes.size()) {
    unsigned point = 0;
    const bool is_valid = rapidjson::AutoUTF<unsigned>::Decode(input, &point);
    rapidjson::UTF8<>::Encode(utf8, is_valid ? point : replacement_character);
  }
  return std::move(utf8.text);
}

}  // namespace

std::string printable(std::string_view text, std::size_t limit) {
  StringSink out;
  while (!text.empty()) {
    rapidjson::MemoryStream input(text.data(), text.size());
    unsigned point = 0;
    const bool is_valid = rapidjson::UTF8<>::Decode(input, &point);
    text.remove_prefix(is_valid ? input.Tell() : 1);
    if (!is_valid) point = replacement_character;
    const std::size_t before = out.text.size();
    rapidjson::UTF8<>::Encode(out, is_control_character(point) ? ' ' : point);
    if (out.text.size() > limit) {
      out.text.resize(before);
      break;
    }
  }
  return std::move(out.text);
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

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

// The control characters, Unicode's own line ends, the annotation marks, and all that Unicode calls
// default ignorable: what turns the text after it round, and what is drawn as nothing, so that two
// names would look the same or a line could carry text that its reader does not see.
constexpr std::pair<unsigned, unsigned> unshown_ranges[] = {
    {0x00, 0x1F},     {0x7F, 0x9F},       {0xAD, 0xAD},       {0x034F, 0x034F},  {0x061C, 0x061C},
    {0x115F, 0x1160}, {0x17B4, 0x17B5},   {0x180B, 0x180F},   {0x200B, 0x200F},  {0x2028, 0x202E},
    {0x2060, 0x206F}, {0x3164, 0x3164},   {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},  {0xFFA0, 0xFFA0},
    {0xFFF0, 0xFFFB}, {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF}};

bool is_unshown(unsigned point) {
  for (const auto& [first, last] : unshown_ranges) {
    if (point <= last) return point >= first;
  }
  return false;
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
    rapidjson::UTF8<>::Encode(out, is_unshown(point) ? ' ' : point);
    if (out.text.size() > limit) {
      out.text.resize(before);
      break;
    }
  }
  return std::move(out.text);
}

std::string decode_text(std::string_view bytes) {
  // This works in place, since a capture is large.
  std::string text = to_utf8(bytes);
  std::size_t kept = std::min(text.find('\r'), text.size());
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (text[at + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
  return text;
}

}  // namespace ibmedic

#include "agent/config/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "base/text.h"

namespace ibmedic {
namespace {

// No-break spaces come along when text is copied from a web page, and editors do not show them.
bool has_no_break_space(std::string_view text) {
  return has_text(text, "\xc2\xa0") || has_text(text, "\xe2\x80\xaf") ||
         has_text(text, "\xe2\x80\x87");
}
constexpr const char* no_break_space =
    "a no-break space; type a plain space, or put the value that needs it in quotes";

// These are Unicode's wide, thin and zero-width spaces. A value may hold them, but indentation
// cannot.
bool begins_with_odd_space(std::string_view text) {
  return text.starts_with("\u3000") || text.starts_with("\ufeff") ||
         (text.size() > 2 && text.starts_with("\xe2\x80") &&
          static_cast<unsigned char>(text[2]) <= 0x8b);
}
constexpr const char* odd_space =
    "a Unicode space in the indentation; YAML takes only plain spaces there";

const char* slip_in_line(std::string_view line) {
  const std::string_view words = trim(line);
  if (has_text(line.substr(0, line.find_first_not_of(" \t")), "\t"))
    return "a tab in the indentation; YAML takes only spaces there";
  if (has_no_break_space(line.substr(0, line.find_first_of("\"'")))) return no_break_space;
  if (begins_with_odd_space(words)) return odd_space;
  if (words.starts_with("```"))
    return "a Markdown fence; take out this line and the one that closes it";
  if (lacks_space_after_colon(words)) return "a colon needs a space after it";
  for (const char* start : {": >=", "- >=", "[>=", ", >="}) {
    if (has_text(line, start))
      return "a value that begins with >= needs quotes, as in \">= 24.10\"";
  }
  if (words.starts_with("*:") || has_text(words, "{*:") || has_text(words, " *:"))
    return "the key * needs quotes, as in \"*\"";
  return nullptr;
}

// After such a slip, yaml-cpp reports an error in what follows, on the same line or the next. This
// looks for the real cause on those lines.
std::optional<Error> slip_near(std::string_view text, int line) {
  const auto lines = split(text, '\n');
  for (int number = line, seen = 0; number > 0 && seen < 2; --number) {
    const std::string_view content = lines[number - 1].substr(0, lines[number - 1].find('#'));
    if (trim(content).empty()) continue;
    ++seen;
    if (const char* slip = slip_in_line(content)) return error_at(number, slip);
  }
  return std::nullopt;
}

std::string in_plain_words(const std::string& cause) {
  if (cause == YAML::ErrorMsg::MAP_VALUE)
    return "a key cannot begin here; check the indentation, and put a value that has \": \" in "
           "quotes";
  if (cause == YAML::ErrorMsg::END_OF_MAP || cause == YAML::ErrorMsg::END_OF_SEQ)
    return "this line does not fit those above it; check the indentation";
  if (cause == YAML::ErrorMsg::END_OF_MAP_FLOW) return "a { is not closed, or a comma is missing";
  if (cause == YAML::ErrorMsg::END_OF_SEQ_FLOW) return "a [ is not closed, or a comma is missing";
  return printable(cause, 256);
}

// A word processor curls the quotes, which YAML then takes for a part of the value.
std::string without_curly_quotes(const std::string& text) {
  for (const auto& [open, close] :
       {std::pair("\u201c", "\u201d"), {"\u2018", "\u2019"}, {"\u201e", "\u201c"}}) {
    constexpr std::size_t size = std::string_view("\u201c").size();
    if (text.size() >= 2 * size && text.starts_with(open) && text.ends_with(close))
      return text.substr(size, text.size() - 2 * size);
  }
  return text;
}

// Builds the tree from the parser's events. Throwing is the only way to stop the parser.
class TreeBuilder : public YAML::EventHandler {
 public:
  Yaml document;

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {
    for (Yaml& child : document.children) child.is_referred_to = referred_to_.contains(child.key);
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add({.line = mark.line + 1}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (value.find('\0') != std::string::npos)
      refuse(mark.line + 1, "a value holds a NUL character");
    const bool is_unquoted = tag == "?";
    if (is_unquoted && has_no_break_space(value)) refuse(mark.line + 1, no_break_space);
    if (is_unquoted && begins_with_odd_space(value) && is_at_a_key())
      refuse(mark.line + 1, odd_space);
    add({.kind = Yaml::Kind::scalar,
         .text = is_unquoted ? without_curly_quotes(value) : value,
         .line = mark.line + 1,
         .column = mark.column},
        anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse(mark.line + 1, "an alias refers to the node that it is in");
    count(found->second, open_.size(), mark.line + 1);
    referred_to_.insert(top_level_homes_[anchor]);
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Yaml::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Yaml::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Yaml node;
    YAML::anchor_t anchor;
    std::optional<Yaml> key;
    std::map<std::string, int> key_lines;
    std::vector<Yaml> merged;
  };

  [[noreturn]] static void refuse(int line, const std::string& cause) {
    YAML::Mark mark;
    mark.line = line - 1;
    throw YAML::Exception(mark, cause);
  }

  bool is_at_a_key() const {
    return !open_.empty() && open_.back().node.kind == Yaml::Kind::map && !open_.back().key;
  }

  static void merge(Yaml source, Open& into, int line) {
    if (source.kind == Yaml::Kind::list) {
      for (Yaml& each : source.children) merge(std::move(each), into, line);
      return;
    }
    if (source.kind != Yaml::Kind::map)
      refuse(line, "<< takes a map, such as *name, or a list of them");
    for (Yaml& child : source.children) into.merged.push_back(std::move(child));
  }

  void count(const Yaml& node, std::size_t depth, int line) {
    if (depth > Yaml::depth_limit)
      refuse(line, fmt::format("nested deeper than {} levels", Yaml::depth_limit));
    // A long text counts as many nodes, since it takes as much memory.
    nodes_ += 1 + node.text.size() / 256;
    if (nodes_ > Yaml::node_limit)
      refuse(line, fmt::format("more than {} values", Yaml::node_limit));
    for (const Yaml& child : node.children) count(child, depth + 1, line);
  }

  void open(Yaml::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.push_back({{.kind = kind, .line = mark.line + 1}, anchor});
    count(open_.back().node, open_.size(), mark.line + 1);
  }

  void close() {
    Open last = std::move(open_.back());
    open_.pop_back();
    for (Yaml& child : last.merged) {
      child.is_merged = true;
      if (last.key_lines.emplace(child.key, child.key_line).second)
        last.node.children.push_back(std::move(child));
    }
    add(std::move(last.node), last.anchor);
  }

  void add(Yaml node, YAML::anchor_t anchor) {
    if (node.children.empty() || anchor != YAML::NullAnchor) count(node, 0, node.line);
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = node;
      if (!open_.empty())
        top_level_homes_[anchor] = open_[0].key.value_or(Yaml()).text.substr(0, label_limit);
    }
    if (open_.empty()) {
      document = std::move(node);
      return;
    }
    Open& parent = open_.back();
    if (is_at_a_key()) {
      if (node.kind != Yaml::Kind::scalar) refuse(node.line, "a key must be a plain name");
      const auto [first, is_new] = parent.key_lines.emplace(node.text, node.line);
      if (!is_new && node.text != "<<")
        refuse(node.line, fmt::format("duplicate key {}; it is also on line {}", quote(node.text),
                                      first->second));
      parent.key = std::move(node);
      return;
    }
    if (parent.key) {
      node.key = parent.key->text;
      node.key_line = parent.key->line;
      // yaml-cpp gives an empty value the position of the next token, which may be lines later.
      if (node.kind == Yaml::Kind::null) node.line = node.key_line;
      parent.key.reset();
      if (const int line = node.key_line; node.key == "<<")
        return merge(std::move(node), parent, line);
    }
    parent.node.children.push_back(std::move(node));
  }

  std::vector<Open> open_;
  std::map<YAML::anchor_t, Yaml> anchors_;
  std::map<YAML::anchor_t, std::string> top_level_homes_;
  std::set<std::string> referred_to_;
  std::size_t nodes_ = 0;
};

bool reads_as_text(std::string_view text) {
  constexpr std::string_view keywords[] = {"true", "false", "yes", "no",  "on",
                                           "off",  "y",     "n",   "null"};
  const std::string lower = to_lower(text);
  return !lower.empty() && (lower[0] == '/' || (lower[0] >= 'a' && lower[0] <= 'z')) &&
         !contains(keywords, lower) && !has_no_break_space(text);
}

void emit(YAML::Emitter& out, const Yaml& node) {
  const bool flat = std::all_of(node.children.begin(), node.children.end(),
                                [](const Yaml& child) { return child.kind == Yaml::Kind::scalar; });
  switch (node.kind) {
    case Yaml::Kind::null: out << YAML::Null; break;
    case Yaml::Kind::scalar:
      if (node.is_text && !reads_as_text(node.text)) out << YAML::DoubleQuoted;
      out << node.text;
      break;
    case Yaml::Kind::list:
      out << (flat ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
      for (const Yaml& child : node.children) emit(out, child);
      out << YAML::EndSeq;
      break;
    case Yaml::Kind::map:
      out << (node.children.empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
      for (const Yaml& child : node.children) {
        emit(out << YAML::Key, Yaml::of_text(child.key));
        emit(out << YAML::Value, child);
      }
      out << YAML::EndMap;
      break;
  }
}

}  // namespace

Yaml Yaml::of_text(std::string text) {
  return {.kind = Kind::scalar, .text = std::move(text), .is_text = true};
}
Yaml Yaml::of_literal(std::string text) { return {.kind = Kind::scalar, .text = std::move(text)}; }

Error error_at(int line, std::string_view cause) {
  return invalid(fmt::format("{}: {}", line, cause));
}

bool lacks_space_after_colon(std::string_view text) {
  const auto end = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
  return end > 1 && end < text.size() && end + 1 < text.size() && text[end] == ':' &&
         !has_text(" \t/", text.substr(end + 1, 1));
}

Result<Yaml> parse_yaml(std::string_view bytes) {
  // yaml-cpp could decode UTF-16 itself, but it accepts some broken files in silence. The two
  // guards below prevent that, and they need text: one searches it, and the other appends to it.
  const std::string text = decode_text(bytes);
  const auto line_at = [&](std::size_t offset) {
    return 1 + static_cast<int>(
                   std::count(text.begin(), text.begin() + static_cast<long>(offset), '\n'));
  };
  // yaml-cpp silently misreads a NUL or an EOT character. It may take one for an escape, or for the
  // end of the file, and then drop the rest.
  if (const auto at = text.find_first_of(std::string_view("\0\4", 2)); at != std::string::npos) {
    return error_at(line_at(at), "a control character; is this a text file?");
  }
  // yaml-cpp also accepts a quote that is still open at the end of the file. With a document marker
  // added at the end, it reports the error.
  std::istringstream stream(text + "\n...\n");
  try {
    YAML::Parser parser(stream);
    TreeBuilder first;
    parser.HandleNextDocument(first);
    // After a stray comma, yaml-cpp finds empty documents without end.
    constexpr int empty_documents_allowed = 4;
    for (int count = 0;; ++count) {
      TreeBuilder next;
      if (!parser.HandleNextDocument(next)) return std::move(first.document);
      if (next.document.kind != Yaml::Kind::null || count == empty_documents_allowed) {
        return error_at(next.document.line,
                        "a second document, or text after the end of the first");
      }
    }
  } catch (const YAML::Exception& error) {
    const int last_line = line_at(text.size() - (text.ends_with('\n') ? 1 : 0));
    const int line = std::clamp(error.mark.line + 1, 1, last_line);
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) return error_at(line, "a quote is not closed");
    return slip_near(text, line).value_or(error_at(line, in_plain_words(error.msg)));
  }
}

std::string to_text(const Yaml& document) {
  YAML::Emitter out;
  emit(out, document);
  return std::string(out.c_str()) + "\n";
}

Json to_json(const Yaml& node) {
  if (node.kind == Yaml::Kind::list)
    return Json::array_of(node.children, [](const Yaml& child) { return to_json(child); });
  if (node.kind == Yaml::Kind::scalar)
    return node.is_text ? node.text : Json::parse(node.text).value_or(node.text);
  Json map = node.kind == Yaml::Kind::map ? Json::object() : Json();
  for (const Yaml& child : node.children) map.set(child.key, to_json(child));
  return map;
}

}  // namespace ibmedic

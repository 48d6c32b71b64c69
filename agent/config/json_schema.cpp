// The patterns use only what ECMAScript, Python and Go's RE2 have in common.
#include "agent/config/json_schema.h"

#include <fmt/core.h>

#include "agent/config/sections.h"

namespace ibmedic {
namespace {

std::string in_any_case(std::string_view words) {
  std::string pattern;
  for (const char letter : to_lower(words)) {
    if (letter >= 'a' && letter <= 'z') {
      pattern += {'[', static_cast<char>(letter - 'a' + 'A'), letter, ']'};
    } else {
      pattern += letter == '-' || letter == '_' ? "[-_ ]?" : std::string(1, letter);
    }
  }
  return pattern;
}

Strings with_synonyms(const Strings& names) {
  Strings words = names;
  for (const auto& [word, name] : synonyms()) {
    if (contains(names, name)) words.emplace_back(word);
  }
  return words;
}

std::string any_spelling_of(const Strings& names) {
  return "(" + in_any_case(join(with_synonyms(names), "|")) + ")";
}

// Returns what a value's text must match, or nothing if any text will do.
std::string pattern_of(const Shape& shape) {
  const std::string figures = "[0-9]*[.,]?[0-9]+";
  const std::string number = "[+]?" + figures + "([Ee][-+]?[0-9]+)?";
  const std::string hex = "[0-9A-Fa-f]";
  switch (shape.kind) {
    case Shape::Kind::name: return "[A-Za-z0-9_][A-Za-z0-9_.-]*";
    case Shape::Kind::path: return R"((/|[A-Za-z]:[/\\]).*)";
    case Shape::Kind::boolean:
      return in_any_case("(true|yes|on|y|1|enabled?|false|no|off|n|0|disabled?)");
    case Shape::Kind::whole_number:
      return "([+]?[0-9][0-9_]*([.]0+)?|[0-9.]+[Ee][+]?[0-9]+|0[Xx]" + hex + "+)";
    case Shape::Kind::number: return number;
    case Shape::Kind::rate:
      return fmt::format("({} *([GgMmTt]([bi][a-z/]*|B(PS|IT|E))?)?|.*{}.*)", number,
                         in_any_case("(s|d|q|f|e|h|n|x)dr"));
    case Shape::Kind::duration:
      return fmt::format("(0|([0-9]+-)?[0-9]+:[0-9]+:[0-9]+|P[0-9.YWDTHMS]+|({} *{},? *(and )?)+)",
                         figures,
                         in_any_case("(y|yrs?|years?|w|wks?|weeks?|d|days?|h|hrs?|hours?|m|mins?|"
                                     "minutes?|s|secs?|seconds?|ms|msecs?|milliseconds?)"));
    case Shape::Kind::version: return "(>=|=>|\u2265|==?)? *([VvMmOo][A-Za-z_. -]*)?[0-9].*";
    case Shape::Kind::partition_key:
      return "(0[Xx]0*" + hex + "{1,4}|" + hex + "{1,4}[Hh]?|[0-9]{5})";
    case Shape::Kind::pci_address: return fmt::format("({0}+:)?{0}{{1,2}}:{0}{{1,2}}[.][0-7]", hex);
    case Shape::Kind::choice: return any_spelling_of(shape.names);
    default: return "";
  }
}

class SchemaWriter {
 public:
  enum class Reader { editor, helm };

  explicit SchemaWriter(Reader reader) : reader_(reader) {}

  // Returns the schema of the whole config. It refers to definitions().
  Json config() {
    Config defaults;
    Json schema = keys_of(config_section(defaults).children, "", {});
    Json patterns = schema["patternProperties"];
    patterns.set("^(x-|[._])", Json::object({{"description", "A place for anchors."}}));
    schema.set("patternProperties", patterns);
    return schema;
  }

  const Json& definitions() const { return definitions_; }

 private:
  static Json pointer_to(const std::string& path) { return Json::object({{"$ref", "#" + path}}); }

  Json defined(const std::string& name, const Json& schema) {
    definitions_.set(name, schema);
    return pointer_to("/definitions/" + name);
  }

  Json keys_of(const Settings& settings, const std::string& path, const Shape& shape) {
    Json keys = Json::object();
    Json spellings = Json::object();
    for (const Setting& setting : settings) {
      keys.set(setting.key,
               key_schema(setting, path.empty() ? setting.key : path + "." + setting.key));
      spellings.set(
          "^" + any_spelling_of({setting.key}) + "$",
          pointer_to((path.empty() ? "" : "/definitions/" + path) + "/properties/" + setting.key));
    }
    Json schema = Json::object(
        {{"type", shape.may_be_a_name ? Strings{"object", "string"} : Strings{"object", "null"}},
         {"properties", keys},
         {"additionalProperties", false}});
    if (reader_ == Reader::editor) schema.set("patternProperties", spellings);
    if (reader_ == Reader::helm && !shape.names.empty()) schema.set("required", shape.names);
    return schema;
  }

  Json key_schema(const Setting& setting, const std::string& path) {
    Json schema = value_schema(setting.shape, setting, path);
    if (setting.help.empty() || reader_ == Reader::helm) return schema;
    // In draft 7, all that stands beside a $ref is ignored.
    if (!schema["$ref"].is_null()) schema = Json::object({{"allOf", list_with({schema})}});
    schema.set("description", setting.help);
    if (const Yaml usual = setting.write(); !usual.text.empty())
      schema.set("default", to_json(usual));
    return schema;
  }

  static Json list_with(std::initializer_list<Json> items) {
    return Json::array_of(items, [](const Json& item) { return item; });
  }

  static Json text_like(const std::string& pattern) {
    return Json::object({{"type", "string"}, {"pattern", "^ *" + pattern + " *$"}});
  }

  Json value_schema(const Shape& shape, const Setting& setting, const std::string& path) {
    switch (shape.kind) {
      case Shape::Kind::section:
      case Shape::Kind::record: return defined(path, keys_of(setting.children, path, shape));
      case Shape::Kind::map:
        return Json::object({{"type", Strings{"object", "null"}},
                             {"additionalProperties", value_schema(shape.item[0], setting, path)}});
      case Shape::Kind::list:
        return list_schema(shape.item[0], value_schema(shape.item[0], setting, path));
      case Shape::Kind::choice: return choice_schema(shape);
      default: return scalar_schema(shape, path);
    }
  }

  // `if` is used and not `anyOf`, so that a validator names the one item that is wrong.
  static Json list_schema(const Shape& item, const Json& each) {
    const std::string pattern = pattern_of(item);
    const Json bare =
        pattern.empty()
            ? each
            : Json::object(
                  {{"anyOf",
                    list_with({each, text_like(fmt::format("({}([, ]+|$))+", pattern))})}});
    return Json::object({{"if", Json::object({{"type", Strings{"array", "null"}}})},
                         {"then", Json::object({{"items", each}})},
                         {"else", bare}});
  }

  Json choice_schema(const Shape& shape) {
    Json usual = Json::array_of(shape.names, [](const std::string& name) { return Json(name); });
    if (contains(with_synonyms(shape.names), "false")) usual.push(false);
    return defined("one_of." + shape.names.front() + "." + shape.names.back(),
                   Json::object({{"anyOf", list_with({Json::object({{"enum", usual}}),
                                                      text_like(pattern_of(shape))})}}));
  }

  Json scalar_schema(const Shape& shape, const std::string& key) {
    using enum Shape::Kind;
    // The chart's templates refuse a number for the driver's version, and say why.
    const bool keeps_fractions = reader_ == Reader::editor || key == "expect.driver.version";
    const std::string numeric = keeps_fractions ? "number" : "integer";
    const auto typed = [&](const Strings& types, std::initializer_list<Json::Member> limits = {}) {
      Json schema = Json::object({{"type", types}});
      if (shape.kind != text) schema.set("pattern", text_like(pattern_of(shape))["pattern"]);
      for (const auto& [keyword, limit] : limits) schema.set(keyword, limit);
      return schema;
    };
    switch (shape.kind) {
      case name: return defined("name", typed({"string", numeric}));
      case path: return defined("path", typed({"string"}));
      case boolean:
        return defined("boolean",
                       typed({"boolean", "string", "integer"}, {{"minimum", 0}, {"maximum", 1}}));
      case whole_number:
        return typed({"integer", "string"}, {{"minimum", shape.least}, {"maximum", shape.most}});
      case number: return typed({"number", "string"}, {{"exclusiveMinimum", 0}});
      case rate: return defined("rate", typed({"number", "string"}, {{"exclusiveMinimum", 0}}));
      case duration:
        return defined("duration", typed({"string", "integer"}, {{"minimum", 0}, {"maximum", 0}}));
      // Helm makes 2843 of 28_43, and 24 of 24.0.
      case version: return typed(keeps_fractions ? Strings{"string", "number"} : Strings{"string"});
      case partition_key:
        return defined("pkey", typed({"integer", "string"}, {{"minimum", 1}, {"maximum", 0xffff}}));
      case pci_address: return typed({"string"});
      // Helm makes `false` of the `off` in `[ethtool, -K, ib0, lro, off]`.
      default:
        return defined("text",
                       typed(reader_ == Reader::helm ? Strings{"string", numeric}
                                                     : Strings{"string", numeric, "boolean"}));
    }
  }

  Reader reader_;
  Json definitions_ = Json::object();
};

Json schema_titled(const char* title) {
  return Json::object({{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", title}});
}

}  // namespace

Json config_schema() {
  SchemaWriter writer(SchemaWriter::Reader::editor);
  Json schema = schema_titled("The config of ibmedic");
  for (const auto& [keyword, value] : writer.config().members()) schema.set(keyword, value);
  schema.set("definitions", writer.definitions());
  return schema;
}

Json chart_schema(const Json& own) {
  SchemaWriter writer(SchemaWriter::Reader::helm);
  Json schema = schema_titled("The values of ibmedic's chart");
  for (const auto& [keyword, value] : own.members()) schema.set(keyword, value);
  Json properties = own["properties"];
  properties.set("config", writer.config());
  schema.set("properties", properties);
  Json definitions = own["definitions"];
  for (const auto& [name, value] : writer.definitions().members()) definitions.set(name, value);
  schema.set("definitions", definitions);
  return schema;
}

}  // namespace ibmedic

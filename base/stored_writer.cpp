#include "base/stored_writer.h"

#include <rapidjson/prettywriter.h>
#include <rapidjson/stringbuffer.h>

#include <algorithm>

namespace ibmedic::stored {
namespace {

class JsonBuilder : public Writer {
 public:
  Json finish() { return std::move(whole_); }

  void begin_object() override { open_.push_back({Json::object()}); }
  void key(std::string_view name) override { open_.back().key = name; }
  void end_object() override { close(); }
  void begin_list() override { open_.push_back({Json::array()}); }
  void end_list() override { close(); }

  void text(std::string_view value) override { other(value); }
  void boolean(bool value) override { other(value); }
  void count(std::uint64_t value) override { other(value); }
  void time(Duration value) override { other(static_cast<std::int64_t>(value.count())); }
  void other(const Json& value) override {
    if (open_.empty()) {
      whole_ = value;
    } else if (Open& last = open_.back(); last.json.is_array()) {
      last.json.push(value);
    } else {
      last.json.set(last.key, value);
    }
  }

 private:
  struct Open {
    Json json;
    std::string key;
  };

  void close() {
    const Json closed = std::move(open_.back().json);
    open_.pop_back();
    other(closed);
  }

  std::vector<Open> open_;
  Json whole_;
};

class TextWriter : public Writer {
 public:
  TextWriter() { out_.SetIndent(' ', 1); }
  Document finish() {
    buffer_.Put('\n');
    return {std::string(buffer_.GetString(), buffer_.GetSize()), outline_};
  }

  void begin_object() override {
    note('{');
    out_.StartObject();
  }
  void key(std::string_view name) override { text(name); }
  void end_object() override {
    note('}');
    out_.EndObject();
  }
  void begin_list() override {
    note('[');
    out_.StartArray();
  }
  void end_list() override {
    note(']');
    out_.EndArray();
  }

  void text(std::string_view value) override {
    note(std::hash<std::string_view>()(value));
    const bool is_ascii = std::ranges::all_of(value, [](unsigned char byte) { return byte < 128; });
    if (is_ascii && !value.empty()) {
      out_.String(value.data(), static_cast<rapidjson::SizeType>(value.size()));
    } else {
      // Json mends what is not UTF-8.
      put(value.empty() ? R"("")" : Json(value).dump(), rapidjson::kStringType);
    }
  }
  void boolean(bool value) override {
    note('b');
    out_.Bool(value);
  }
  void count(std::uint64_t value) override {
    note('c');
    out_.Uint64(value);
  }
  void time(Duration value) override {
    note(value.count() >= -most_milliseconds && value.count() <= most_milliseconds ? 'm' : 'M');
    out_.Int64(value.count());
  }
  void other(const Json& value) override {
    const std::string printed = value.dump();
    note(std::hash<std::string>()(printed));
    put(printed, rapidjson::kNumberType);
  }

 private:
  void note(std::uint64_t part) { outline_ = (outline_ ^ part) * 0x100000001b3; }  // as FNV does
  void put(const std::string& json, rapidjson::Type type) {
    out_.RawValue(json.data(), json.size(), type);
  }

  rapidjson::StringBuffer buffer_;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> out_{buffer_};
  std::uint64_t outline_ = 0;
};

}  // namespace

Json to_json(const Writing& writing) {
  JsonBuilder builder;
  writing(builder);
  return builder.finish();
}

Document print_document(const Writing& writing) {
  TextWriter writer;
  writing(writer);
  return writer.finish();
}

}  // namespace ibmedic::stored

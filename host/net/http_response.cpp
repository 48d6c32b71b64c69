#include "host/net/http_response.h"

#include <fmt/core.h>
#include <llhttp.h>

#include <iomanip>
#include <sstream>

#include "base/text.h"

namespace ibmedic {
namespace {

constexpr std::size_t headers_limit = 65536;

std::optional<WallTime> parse_http_date(const std::string& text) {
  std::tm fields{};
  std::string zone;
  if (!(std::istringstream(text) >> std::get_time(&fields, "%a, %d %b %Y %H:%M:%S") >> zone))
    return std::nullopt;
  const auto day = std::chrono::year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
  if (!day.ok()) return std::nullopt;
  return std::chrono::sys_days(day) + 1h * fields.tm_hour + 1min * fields.tm_min +
         1s * fields.tm_sec;
}

}  // namespace

// Collects what llhttp reports. A name, a value or a body may come in any number of pieces.
struct ResponseBuilder {
  std::size_t body_limit = 0;
  HttpResponse response;
  std::size_t headers_size = 0;
  std::string name;
  std::string value;
  bool has_headers = false;
  bool is_complete = false;
  std::optional<Error> refusal;

  static ResponseBuilder& of(llhttp_t* parser) {
    return *static_cast<ResponseBuilder*>(parser->data);
  }

  int refuse(std::string message) {
    refusal = invalid(std::move(message));
    return HPE_USER;
  }

  int add_to_header(std::string& part, std::string_view piece) {
    headers_size += piece.size();
    if (headers_size > headers_limit)
      return refuse(fmt::format("the answer's headers are over {} bytes", headers_limit));
    part += piece;
    return HPE_OK;
  }

  int end_header() {
    if (to_lower(name) == "date") response.date = parse_http_date(value);
    if (to_lower(name) == "retry-after")
      response.retry_after = 1s * std::min<std::uint64_t>(parse_decimal(value).value_or(0), 3600);
    name.clear();
    value.clear();
    return HPE_OK;
  }

  int end_headers(int status) {
    response.status = status;
    has_headers = true;
    return HPE_OK;
  }

  int add_to_body(std::string_view piece) {
    if (response.body.size() + piece.size() > body_limit)
      return refuse(fmt::format("the answer is over {} bytes", body_limit));
    response.body += piece;
    return HPE_OK;
  }

  // An answer with a status of 1xx is only an interim one, and the real answer follows it.
  int end_message() {
    is_complete = response.status / 100 != 1;
    return is_complete ? HPE_PAUSED : HPE_OK;
  }
};

namespace {

llhttp_settings_t builder_callbacks() {
  llhttp_settings_t callbacks{};
  callbacks.on_header_field = [](llhttp_t* parser, const char* at, std::size_t size) {
    ResponseBuilder& builder = ResponseBuilder::of(parser);
    return builder.add_to_header(builder.name, {at, size});
  };
  callbacks.on_header_value = [](llhttp_t* parser, const char* at, std::size_t size) {
    ResponseBuilder& builder = ResponseBuilder::of(parser);
    return builder.add_to_header(builder.value, {at, size});
  };
  callbacks.on_header_value_complete = [](llhttp_t* parser) {
    return ResponseBuilder::of(parser).end_header();
  };
  callbacks.on_headers_complete = [](llhttp_t* parser) {
    return ResponseBuilder::of(parser).end_headers(parser->status_code);
  };
  callbacks.on_body = [](llhttp_t* parser, const char* at, std::size_t size) {
    return ResponseBuilder::of(parser).add_to_body({at, size});
  };
  callbacks.on_message_complete = [](llhttp_t* parser) {
    return ResponseBuilder::of(parser).end_message();
  };
  return callbacks;
}

}  // namespace

struct HttpResponseReader::State {
  ResponseBuilder builder;
  llhttp_t parser{};
};

HttpResponseReader::HttpResponseReader(std::size_t body_limit) : state_(std::make_unique<State>()) {
  static const llhttp_settings_t callbacks = builder_callbacks();
  state_->builder.body_limit = body_limit;
  llhttp_init(&state_->parser, HTTP_RESPONSE, &callbacks);
  state_->parser.data = &state_->builder;
}

HttpResponseReader::~HttpResponseReader() = default;

std::optional<Result<HttpResponse>> HttpResponseReader::take(std::string_view bytes) {
  auto& [builder, parser] = *state_;
  const llhttp_errno_t code =
      bytes.empty() ? llhttp_finish(&parser) : llhttp_execute(&parser, bytes.data(), bytes.size());
  if (builder.is_complete) return std::move(builder.response);
  if (builder.refusal) return *builder.refusal;
  if (bytes.empty() && builder.has_headers) return failure("the answer is cut short");
  if (bytes.empty() || code != HPE_OK) return failure("the answer is no HTTP");
  return std::nullopt;
}

std::size_t HttpResponseReader::bytes_held() const {
  return state_->builder.headers_size + state_->builder.response.body.size();
}

}  // namespace ibmedic

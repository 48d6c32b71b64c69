#include "exporter/http/server.h"

#include <civetweb.h>
#include <fmt/core.h>

#include <thread>

#include "exporter/http/civetweb_sockets.h"
#include "host/compression.h"
#include "host/log.h"
#include "host/net/stream.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

// With a lobby, these are the threads at rest. A second one spares the start of a thread for a
// request that comes just as the one before it ends.
constexpr std::uint64_t resting_threads = 2;
// Without a lobby, a client that never finishes its request holds a thread for up to twice the
// timeout. A scrape that comes after 64 such clients then waits four seconds at most.
constexpr std::uint64_t fixed_threads = 33;
constexpr const char* request_timeout_ms = "2000";
constexpr std::size_t request_size_limit = 8192;
// Under TLS any request gets a thread, and the others are kept for probes and for handshakes.
constexpr std::size_t most_requests_without_probes = Lobby::most_threads * 3 / 4;

constexpr std::size_t smallest_worth_packing = 256;

// CivetWeb gives the reason for a failed start only in its first log message, so that is kept.
thread_local std::string first_library_message;

int keep_library_message(const mg_connection* /*connection*/, const char* message) {
  if (first_library_message.empty()) first_library_message = message;
  log::debug(message, {{"source", "civetweb"}});
  return 1;
}

Result<std::string> to_listening_port(const std::string& address) {
  const auto colon = address.rfind(':');
  const std::string port = address.substr(colon + 1);
  const std::string host = address.substr(0, colon);
  if (colon == std::string::npos || !all_digits(port) ||
      parse_decimal(port).value_or(65536) > 65535 || has_text(host, ",")) {
    return invalid(quote(address) +
                   " is not a listen address; write it as :10315 or 127.0.0.1:10315");
  }
  const bool has_ipv6 = mg_check_feature(MG_FEATURES_IPV6) != 0;
  if (host.starts_with('[') && !has_ipv6)
    return invalid("cannot listen on " + address + ": this CivetWeb was built without IPv6");
  if (host.empty()) return has_ipv6 && is_ipv6_usable() ? "+" + port : port;
  return (host == "localhost" ? "127.0.0.1" : host) + ":" + port;
}

// Half of the descriptors that are left, so that no crowd of clients takes those of a collection.
std::uint64_t affordable_connections(std::size_t listeners) {
  const ProcessUsage usage = process_usage();
  const std::uint64_t limit = usage.open_file_limit.value_or(1024);
  const std::uint64_t used = usage.open_files.value_or(0) + listeners;
  return std::min<std::uint64_t>(Lobby::most_connections, (limit - std::min(used, limit)) / 2);
}

bool is_listening([[maybe_unused]] const mg_context* context) {
#ifdef IBMEDIC_CIVETWEB_SOCKETS
  return civetweb_has_listening_thread(context) != 0;
#else
  return true;
#endif
}

Pairs parse_query(std::string query) {
  std::vector<mg_header> fields(1 + std::count(query.begin(), query.end(), '&'));
  fields.resize(mg_split_form_urlencoded(query.data(), fields.data(), fields.size()));
  Pairs pairs;
  for (const auto& [name, value] : fields) {
    const bool is_empty = *name == '\0' && value == nullptr;
    if (!is_empty) pairs.emplace_back(name, value != nullptr ? value : "");
  }
  return pairs;
}

Request read_request(const mg_request_info& info) {
  Request request{.method = info.request_method,
                  .path = info.local_uri != nullptr ? info.local_uri : "",
                  .query = parse_query(info.query_string != nullptr ? info.query_string : "")};
  for (int index = 0; index < info.num_headers; ++index) {
    request.headers.emplace(to_lower(info.http_headers[index].name),
                            info.http_headers[index].value);
  }
  return request;
}

std::string message_of(mg_connection* connection, const Request& request, Response response) {
  if (response.body.size() >= smallest_worth_packing &&
      accepts_gzip(request.header("accept-encoding"))) {
    if (auto packed = gzip(response.body)) {
      response.body = std::move(*packed);
      response.headers.emplace_back("Content-Encoding", "gzip");
    }
  }
  std::string message = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
      "Vary: Accept-Encoding\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n",
      response.status, mg_get_response_code_text(connection, response.status),
      response.content_type, response.body.size());
  for (const auto& [name, value] : response.headers)
    message += fmt::format("{}: {}\r\n", name, value);
  message += "\r\n";
  if (request.method != "HEAD") message += response.body;
  return message;
}

}  // namespace

// CivetWeb compresses only the files that it serves itself, and does not read quality values.
bool accepts_gzip(std::string_view accept_encoding) {
  const std::string codings = to_lower(accept_encoding);
  for (const std::string_view coding : split(codings, ',')) {
    const auto parts = split(coding, ';');
    if (trim(parts[0]) != "gzip") continue;
    return parts.size() < 2 || parse_real(parts[1].substr(parts[1].find('=') + 1)).value_or(1) > 0;
  }
  return false;
}

Result<std::unique_ptr<HttpServer>> HttpServer::start(const Strings& addresses, ssl_ctx_st* tls,
                                                      Handler handler) {
  // Debian 12's library claims in mg_check_feature() to support TLS, but crashes at the first
  // handshake. mg_init_library() reports whether TLS really works.
  if ((mg_init_library(tls != nullptr ? MG_FEATURES_TLS : 0) & MG_FEATURES_TLS) == 0 &&
      tls != nullptr)
    return failure("this build's CivetWeb cannot do TLS; build with scripts/run, or use a package");
  Strings ports;
  for (const std::string& address : addresses) {
    const auto port = to_listening_port(address);
    if (!port) return port.error();
    ports.push_back(*port + (tls != nullptr ? "s" : ""));
  }
  const std::uint64_t connections = affordable_connections(ports.size());
  if (connections == 0)
    return failure("the open-file limit is too low to listen; raise `ulimit -n`");
  auto server = std::make_unique<HttpServer>(std::move(handler));
  server->tls_ = tls;
  if (const Outcome opened = server->open_lobby(connections); opened.failed())
    return opened.error();
  const std::string thread_count =
      std::to_string(server->lobby_ ? resting_threads : std::min(fixed_threads, connections));
  const std::string listening_ports = join(ports, ",");
  const std::string size_limit = std::to_string(request_size_limit);
  const char* options[] = {"listening_ports",
                           listening_ports.c_str(),
                           "num_threads",
                           thread_count.c_str(),
                           "request_timeout_ms",
                           request_timeout_ms,
                           "max_request_size",
                           size_limit.c_str(),
                           "listen_backlog",
                           "1024",
                           nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = answer;
  callbacks.log_message = keep_library_message;
  callbacks.external_ssl_ctx = [](void** context, void* self) {
    *context = static_cast<HttpServer*>(self)->tls_;
    return 1;
  };
  callbacks.init_thread = [](const mg_context* context, int kind) -> void* {
    static_cast<HttpServer*>(mg_get_user_data(context))->lend_thread(context, kind == 0);
    return nullptr;
  };
  callbacks.connection_close = [](const mg_connection* connection) {
    static_cast<HttpServer*>(mg_get_user_data(mg_get_context(connection)))
        ->enter(Lobby::Stage::working);
  };
  const mg_context* context = mg_start(&callbacks, server.get(), options);
  if (context == nullptr)
    return failure("cannot listen on " + join(addresses, ", ") + ": " + first_library_message);
  if (!is_listening(context)) {
    // The threads that have started use it.
    [[maybe_unused]] static const HttpServer* const abandoned = server.release();
    return failure("the limit of threads is too low to listen; raise `ulimit -u` or TasksMax");
  }

  std::vector<mg_server_port> bound(addresses.size());
  mg_get_server_ports(context, static_cast<int>(bound.size()), bound.data());
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    server->addresses_.push_back(addresses[index].substr(0, addresses[index].rfind(':') + 1) +
                                 std::to_string(bound[index].port));
  }
  return server;
}

#ifdef IBMEDIC_CIVETWEB_SOCKETS

Outcome HttpServer::open_lobby(std::size_t connections) {
  auto lobby = Lobby::open({.is_tls = tls_ != nullptr,
                            .connections = connections,
                            .request_size_limit = request_size_limit,
                            .serve = [this](int socket) { civetweb_serve(context_, socket); }});
  if (!lobby) return lobby.error();
  lobby_ = std::move(*lobby);
  return done;
}

// CivetWeb calls this as each of its threads starts, and never gets the thread back.
void HttpServer::lend_thread(const mg_context* context, bool is_listening_thread) {
  context_ = context;
  if (!is_listening_thread) return lobby_->work();
  std::vector<int> listeners;
  for (int socket = 0; (socket = civetweb_listener(context, listeners.size())) >= 0;)
    listeners.push_back(socket);
  lobby_->admit(listeners);
}

#else

Outcome HttpServer::open_lobby(std::size_t /*connections*/) { return {}; }
void HttpServer::lend_thread(const mg_context* /*context*/, bool /*is_listening_thread*/) {}

#endif

void HttpServer::enter(Lobby::Stage stage) const {
  if (lobby_) lobby_->enter(stage);
}

void HttpServer::drain(Duration patience) {
  draining_ = true;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (requests_ > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(5ms);
  if (lobby_) lobby_->stop_listening();
}

Response HttpServer::answer(const Request& request) {
  if (draining_) return {503, "Shutting down.\n"};
  if (request.is_probe()) return handler_(request);
  Response response = ++requests_without_probes_ <= most_requests_without_probes
                          ? handler_(request)
                          : Response{503, "Too many requests at once.\n"};
  --requests_without_probes_;
  return response;
}

int HttpServer::answer(mg_connection* connection) {
  const mg_request_info& info = *mg_get_request_info(connection);
  auto& server = *static_cast<HttpServer*>(info.user_data);
  server.enter(Lobby::Stage::working);
  ++server.requests_;
  // With keep-alive, CivetWeb would wait for the rest of the request's body, for as long as the
  // client sends a byte now and then.
  mg_disable_connection_keep_alive(connection);
  const Request request = read_request(info);
  Response response = server.answer(request);
  const int status = response.status;
  const std::string message = message_of(connection, request, std::move(response));
  server.enter(Lobby::Stage::sending);
  mg_write(connection, message.data(), message.size());
  --server.requests_;
  return status;
}

}  // namespace ibmedic

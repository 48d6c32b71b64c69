#include "cluster/kubernetes/transport.h"

#include <thread>

#include "host/host.h"
#include "host/net/http_request.h"
#include "host/own_files.h"
#include "host/process/self.h"

namespace ibmedic::kubernetes {
namespace {

constexpr Duration request_timeout = 10s;
constexpr std::size_t response_limit = 64 * mebibyte;

std::string server_of_pod() {
  const std::string host = environment_variable("KUBERNETES_SERVICE_HOST").or_empty();
  if (host.empty()) return {};
  return (has_text(host, ":") ? "[" + host + "]" : host) + ":" +
         environment_variable("KUBERNETES_SERVICE_PORT").value_or("443");
}

std::string host_and_port(std::string_view server) {
  if (server.starts_with("https://")) server.remove_prefix(8);
  if (server.ends_with('/')) server.remove_suffix(1);
  const bool has_port = !server.ends_with(']') && has_text(server, ":");
  return std::string(server) + (has_port ? "" : ":443");
}

// A status needs a strategic merge, because a plain one would replace the whole list of conditions.
std::string content_type(std::string_view method, std::string_view path) {
  if (method != "PATCH") return "application/json";
  return path.ends_with("/status") ? "application/strategic-merge-patch+json"
                                   : "application/merge-patch+json";
}

// Kubernetes's client for C needs libcurl and is not in Debian 12, and we make only a few kinds of
// request. The token and the CA are read every time, since the kubelet replaces them.
Result<Reply> send_by_https(const KubernetesSettings& settings, std::string_view method,
                            const std::string& path, const Json& body) {
  const std::string server = settings.api_server.empty() ? server_of_pod() : settings.api_server;
  if (server.empty())
    return failure("this is no pod, and cluster.kubernetes.api_server is not set");
  const auto token = read_own_file(settings.credentials + "/token", 16 * attribute_limit);
  if (!token) return failure(token.error().message);
  const auto tls = make_tls_client({.ca_file = settings.credentials + "/ca.crt"});
  if (!tls) return tls.error().within("the API server at " + server);
  const auto response = send_request(
      {.server = host_and_port(server),
       .tls = *tls,
       .method = std::string(method),
       .target = path,
       .headers = {"Authorization: Bearer " + std::string(trim(*token)), "Accept: application/json",
                   "User-Agent: ibmedic", "Content-Type: " + content_type(method, path)},
       .body = body.is_null() ? "" : body.dump(),
       .timeout = request_timeout,
       .body_limit = response_limit});
  if (!response) return failure("the API server at " + server + ": " + response.error().message);
  const auto answer = Json::parse(response->body);
  // A proxy's error page is no JSON, and its status says enough.
  if (!answer && response->status / 100 == 2 && !response->body.empty())
    return failure("the answer of the API server at " + server + ": " + answer.error().message);
  return Reply{response->status, answer.or_empty(), response->date.value_or(system_now().wall),
               response->retry_after};
}

}  // namespace

Transport https_transport(const KubernetesSettings& settings) {
  return {.send = std::bind_front(send_by_https, settings),
          .own_namespace =
              [file = settings.credentials + "/namespace"] {
                return std::string(trim(read_own_file(file, attribute_limit).value_or("ibmedic")));
              },
          .back_off = [](Duration length) { std::this_thread::sleep_for(jittered(length)); }};
}

}  // namespace ibmedic::kubernetes

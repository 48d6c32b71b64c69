#include <catch2/catch.hpp>

#include "cluster/kubernetes/pods.h"
#include "cluster/kubernetes/transport.h"

namespace ibmedic {
namespace {

std::unique_ptr<SchedulerClient> client_that_is_answered(int status, const char* body) {
  const kubernetes::Reply reply{status, Json::parse(body).or_empty()};
  return make_kubernetes_client(
      {.node_name = "n1"},
      {.send = [reply](std::string_view, const std::string&, const Json&) { return reply; },
       .own_namespace = [] { return "ibmedic"; },
       .back_off = [](Duration /*length*/) {}});
}

TEST_CASE("An incomplete answer of the API server is an error") {
  const char* body = GENERATE("", "<html>", "{}", "[]", R"({"items": null})", R"({"items": {}})",
                              R"({"items": [{}]})", R"({"metadata": {}, "spec": {}})");
  CAPTURE(body);
  const auto client = client_that_is_answered(200, body);
  CHECK(client->read_jobs().failed());
  CHECK(client->read_node().failed());
  CHECK(client->read_pause().failed());
  CHECK(client->read_fleet().failed());
  CHECK(client->count_repair().failed());
}

TEST_CASE("Only the API server's own 404 says that an object is gone") {
  CHECK(client_that_is_answered(404, R"({"kind": "Status"})")->read_node().absent());
  CHECK(client_that_is_answered(404, "<html>")->read_node().failed());
}

TEST_CASE("A condition is shown even for a check's id that a damaged state file gave") {
  const auto client = client_that_is_answered(
      200, R"({"metadata": {"name": "n1", "resourceVersion": "1"}, "spec": {}})");
  CHECK(static_cast<bool>(client->show({Status::critical, "port__down_", "port__down_ mlx5_0:1"})));
}

TEST_CASE("Patterns and selectors choose the pods that are no jobs") {
  const Json pod = *Json::parse(
      R"({"metadata": {"namespace": "web", "name": "proxy-1", "labels": {"app": "proxy"}}})");
  for (const char* pattern : {"web/proxy-1", "web/proxy-*", "*/*", "w*/*xy*1"})
    CHECK_FALSE(kubernetes::is_job(pod, {.ignore_pods = {pattern}}));
  for (const char* pattern : {"web/proxy", "ml/*", "web/proxy-1*1", "*/*batch*"})
    CHECK(kubernetes::is_job(pod, {.ignore_pods = {pattern}}));
  for (const char* selector : {"app", "app=proxy", "app == proxy, !tier", "app,tier!=batch"})
    CHECK_FALSE(kubernetes::is_job(pod, {.ignore_pod_labels = {selector}}));
  for (const char* selector : {"!app", "app=", "app!=proxy", "app,tier"})
    CHECK(kubernetes::is_job(pod, {.ignore_pod_labels = {selector}}));

  for (const char* pattern : {"", "proxy-*", "web/", "a/b/c", "web/^proxy.+"})
    CHECK_FALSE(kubernetes::checked_pod_pattern(pattern));
  for (const char* selector : {"", "app,", "=a", "app in (a)", "app: proxy"})
    CHECK_FALSE(kubernetes::checked_label_selector(selector));
}

}  // namespace
}  // namespace ibmedic

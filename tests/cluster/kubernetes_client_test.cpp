#include <catch2/catch.hpp>

#include "cluster/kubernetes/pods.h"
#include "cluster/kubernetes/transport.h"
#include "simulation/fake_scheduler.h"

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

struct TwoKubernetesNodes {
  std::unique_ptr<simulation::FakeScheduler> cluster =
      simulation::make_fake_kubernetes({{"n1", "n2"}, 1, [] { return WallTime(1000h); }});
  int requests = 0;

  // The server hears no more than `most_requests`, as if the process were killed after them.
  Outcome write(const std::string& node, const WantedMarks& wanted, int most_requests = 1000) {
    const auto client = connect(node, most_requests);
    return client->read_node().then(
        [&](const NodeRecord& seen) { return client->write(seen, wanted); });
  }

  std::unique_ptr<SchedulerClient> connect(const std::string& node, int most_requests = 1000) {
    requests = 0;
    const auto fate = [this, most_requests] {
      using simulation::Fate;
      return ++requests > most_requests ? Fate::lost_request : Fate::answered;
    };
    return cluster->connect({.node_name = node, .max_excluded = 1}, {fate});
  }
};

TEST_CASE("A kill between any two requests to Kubernetes leaves nothing unseen") {
  const WantedMarks draining{{.repair = RepairMark::draining}, 1h};
  const WantedMarks both{{"port_down", RepairMark::repairing}, 1h};
  const WantedMarks failed{{.repair = RepairMark::failed}};
  const WantedMarks faulty{{"port_down"}};
  const std::vector<WantedMarks> history{draining, failed, both, faulty, draining, {}, both, {}};
  for (std::size_t cut = 0; cut < history.size(); ++cut) {
    for (int heard = 1;; ++heard) {
      CAPTURE(cut, heard);
      TwoKubernetesNodes nodes;
      for (std::size_t step = 0; step < cut; ++step) REQUIRE(nodes.write("n1", history[step]));
      const bool was_out = !nodes.cluster->takes_jobs("n1");
      const bool has_finished = static_cast<bool>(nodes.write("n1", history[cut], heard));
      const Marks& wanted = history[cut].marks;
      if (was_out && (wanted.fault || wanted.repair != RepairMark::none))
        CHECK_FALSE(nodes.cluster->takes_jobs("n1"));

      const NodeRecord seen = *nodes.connect("n1")->read_node();
      CHECK(seen.holds_slot == nodes.cluster->holds_slot("n1"));
      if (needs_slot(seen.marks.repair)) CHECK(seen.holds_slot);
      if (seen.has_leftovers || seen.marks.fault || seen.marks.repair != RepairMark::none)
        REQUIRE(nodes.write("n1", {}));

      CHECK(nodes.cluster->takes_jobs("n1"));
      CHECK(nodes.connect("n1")->read_node());
      CHECK(nodes.requests == 1);
      CHECK(nodes.connect("n2")->read_fleet()->failed.empty());
      CHECK(nodes.write("n2", both));
      if (has_finished) break;
    }
  }
}

}  // namespace
}  // namespace ibmedic

#include "base/json.h"
#include "cluster/client.h"
#include "cluster/slurm/scontrol.h"
#include "fuzz/input.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"
#include "host/net/http_request.h"

namespace ibmedic {
namespace {

std::vector<fuzz::Part> api_answers;

}  // namespace

// The linker takes this function in place of the program's own, so no server is needed. A request
// is answered with the first part of the input whose name occurs in the request's path.
Result<HttpResponse> send_request(const HttpRequest& request) {
  fuzz::require(request.body.empty() || Json::parse(request.body).or_empty().is_object(),
                "a request holds a JSON object", request.body);
  fuzz::require_text(request.target);
  fuzz::require(!has_text(request.target, " ") && !has_text(request.target, "/../"),
                "a name stays inside its path", request.target);
  for (const auto& [name, text] : api_answers) {
    if (!has_text(request.target, name)) continue;
    HttpResponseReader reader(request.body_limit);
    auto outcome = reader.take(text);
    if (!outcome) outcome = reader.take({});
    auto response = outcome.value_or(failure("no outcome"));
    // A conflict is not passed on, because the client would sleep before it tries again.
    if (fuzz::accepted(response) && response->status == 409) break;
    return response;
  }
  return failure("no answer");
}

namespace fuzz {
namespace {

void check_slurm(std::string_view listing) {
  for (const SlurmNode& node : parse_slurm_nodes(listing)) {
    require(has_text(listing, "NodeName=" + node.name), "a node is one of those listed");
    require(node.has_jobs || has_text(listing, "CPUAlloc=0"),
            "no node is idle unless Slurm says so");
  }
}

void check_kubernetes() {
  [[maybe_unused]] static const std::string token = write_scratch("token", "token");
  const auto client = make_kubernetes_client({.node_name = "own",
                                              .max_excluded = 2,
                                              .max_repairs = 1,
                                              .max_failures = 1,
                                              .kubernetes = {.api_server = "server.invalid",
                                                             .credentials = scratch_folder(),
                                                             .ignore_pods = {"a/p*o*y"},
                                                             .ignore_pod_labels = {"a=b,!c"}},
                                              .expectation = "any"});
  if (const auto jobs = client->read_jobs(); accepted(jobs)) require_text(some_of(*jobs));
  if (const auto fleet = client->read_fleet(); accepted(fleet)) {
    require(!contains(fleet->other_holders, "own"), "a node is no rival of its own");
    require(client->read_pause().is(fleet->paused), "a pause is seen by both reads");
    require(fleet->repairs < fleet->budget || client->count_repair().is(false),
            "no repair is counted past the budget");
  }
  accepted(client->count_repair());

  for (const RepairMark mark : {RepairMark::draining, RepairMark::failed, RepairMark::none}) {
    const auto record = client->read_node();
    if (!accepted(record)) break;
    require_text(record->other_owner + record->marks.fault.value_or(""));
    WantedMarks wanted{.marks = {.repair = mark}};
    if (needs_slot(mark)) wanted = {{"port_down mlx5_0:1", mark}, 1h};
    accepted(client->write(*record, wanted));
  }
  accepted(client->show({Status::critical, "port_down", "port_down mlx5_0:1"}));
  require(client->asked_rest() <= 1h, "a server cannot silence a node for long");
}

}  // namespace

void cluster(std::string_view input) {
  api_answers = parts_of(input);
  if (api_answers.empty()) return check_slurm(input);
  check_kubernetes();
}

}  // namespace fuzz
}  // namespace ibmedic

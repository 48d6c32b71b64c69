#include "cluster/cluster.h"

#include "base/json.h"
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
    const auto all_at_once = [rest = std::string_view(text)]() mutable {
      return std::exchange(rest, {});
    };
    auto response = read_http_response(all_at_once, request.body_limit);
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

void check_refusal(const Coordinator::Answer& answer) {
  if (answer) require_text(answer->block.detail);
}

void check_kubernetes() {
  [[maybe_unused]] static const std::string token = write_scratch("token", "token");
  const ClusterSettings settings{.node_name = "own",
                                 .max_excluded = 2,
                                 .max_repairs = 2,
                                 .kubernetes = {"server.invalid", scratch_folder()},
                                 .expectation = "any"};
  const auto coordinator = make_kubernetes_coordinator(settings);
  const auto refusal = coordinator->look(true);
  check_refusal(refusal);
  const auto drained = coordinator->drain();
  check_refusal(drained);
  require(!refusal || drained, "a fleet that refuses a look refuses a drain");
  check_refusal(coordinator->begin(1h, true));
  for (const ClaimStage stage : {ClaimStage::rebooting, ClaimStage::failed, ClaimStage::over})
    accepted(coordinator->settle(stage));

  const auto reporter = make_kubernetes_reporter(settings);
  accepted(reporter->publish({Status::critical, "port_down", "port_down mlx5_0:1", true}));
  accepted(reporter->publish({Status::ok, "", "no finding", false}));
  require(reporter->asked_rest() <= 1h, "a server cannot silence a node for long");
}

}  // namespace

void cluster(std::string_view input) {
  api_answers = parts_of(input);
  if (api_answers.empty()) return check_slurm(input);
  check_kubernetes();
}

}  // namespace fuzz
}  // namespace ibmedic

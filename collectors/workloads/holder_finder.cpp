#include "collectors/workloads/holder_finder.h"

#include "collectors/kernel_query.h"

namespace ibmedic {
namespace {

// An open node refers to ib_uverbs twice, and its context's file of events once more.
constexpr std::uint64_t references_per_context = 3;

// The references to ib_uverbs that come from open files, and not from other modules.
std::optional<std::uint64_t> count_verbs_references(Host& host) {
  if (!host.is_live()) return std::nullopt;
  const auto all = host.read("/sys/module/ib_uverbs/refcnt").then(parse_decimal);
  const auto modules = host.list("/sys/module/ib_uverbs/holders");
  if (!all || !modules || *all < modules->size()) return std::nullopt;
  return *all - modules->size();
}

std::uint64_t count_contexts(const ContextOwners& contexts, bool with_owner) {
  std::uint64_t count = 0;
  for (const auto& [device, owners] : contexts) {
    for (const ProcessId owner : owners) count += (owner != 0) == with_owner ? 1 : 0;
  }
  return count;
}

bool has_ended_owner(Host& host, const ContextOwners& contexts) {
  for (const auto& [device, owners] : contexts) {
    for (const ProcessId owner : owners) {
      if (owner != 0 && host.status("/proc/" + std::to_string(owner)).absent()) return true;
    }
  }
  return false;
}

void forget_unseen_owners(Host& host, ContextOwners& contexts) {
  for (auto& [device, owners] : contexts) {
    for (ProcessId& owner : owners) {
      if (!host.status("/proc/" + std::to_string(owner))) owner = 0;
    }
  }
}

// Keeps the lowest limit of each workload on a device, whose entries begin at `first`. A workload
// with a limit gets twice the room, so that many without one cannot crowd it out.
void add_memlock(Workloads& workloads, std::size_t first, const std::string& device,
                 const Workload& workload, const Reading<HolderMemlock>& read) {
  if (read.failed()) workloads.memlock_problem = printable(read.error().message);
  if (!read) return;
  auto& all = workloads.memlocks;
  const auto known =
      std::find_if(all.begin() + static_cast<std::ptrdiff_t>(first), all.end(),
                   [&](const HolderMemlock& other) { return other.workload == workload; });
  if (known != all.end()) {
    if (read->bytes.value_or(UINT64_MAX) < known->bytes.value_or(UINT64_MAX))
      *known = {known->device, workload, read->bytes, read->unit};
  } else if (all.size() - first < (read->bytes ? 2 : 1) * Holders::limit) {
    all.push_back({printable_name(device), workload, read->bytes, read->unit});
  }
}

}  // namespace

Holders holders_from(std::vector<Workload> workloads) {
  std::sort(workloads.begin(), workloads.end(), [](const Workload& one, const Workload& other) {
    if (one.kind != other.kind) return one.kind < other.kind;
    return natural_less(one.name, other.name);
  });
  workloads.erase(std::unique(workloads.begin(), workloads.end()), workloads.end());
  const std::size_t all = workloads.size();
  workloads.resize(std::min(all, Holders::limit));
  const std::size_t over_limit = all - workloads.size();
  return {std::move(workloads), over_limit};
}

Reading<Workloads> HolderFinder::find(Host& host, const Round& round) {
  const auto references = count_verbs_references(host);
  const auto nodes = references ? Result<Strings>() : host.list("/sys/class/infiniband_verbs");
  if (nodes.failed()) return nodes.error();
  if (references ? *references == 0 : !nodes || nodes->empty()) {
    references_ = references;
    contexts_ = {};
    search_.pause();
    return Workloads();
  }

  const bool has_changed = follow_contexts(host, round, references);
  const std::uint64_t named = count_contexts(contexts_.or_empty(), true);
  // A context loses its owner when the thread that made it ends, as in a program that daemonises.
  const bool needs_search =
      !contexts_ || count_contexts(*contexts_, false) > 0 || (references && named == 0);
  // References that no context explains are mostly completion channels, and seldom a node that is
  // open without a context. So a command that has to be quick does not search for them.
  const std::uint64_t unexplained =
      references.value_or(0) - std::min(references.value_or(0), named * references_per_context);
  bool has_looked = false;
  if (needs_search || (unexplained > 0 && !round.settings->verdict_only)) {
    has_looked =
        search_.update(host, round, references ? std::optional(unexplained) : std::nullopt);
  } else {
    search_.pause();
  }
  if (names_pace_.due(round, round.settings->slow_period, has_changed || has_looked)) names_ = {};

  Workloads workloads = name_holders(host, round);
  if (needs_search && !search_.lacking().empty()) workloads.lacking = search_.lacking();
  return workloads;
}

// Returns whether the contexts differ from the last that were read.
bool HolderFinder::follow_contexts(Host& host, const Round& round,
                                   std::optional<std::uint64_t> references) {
  if (!host.is_live()) return false;
  const bool has_sign = std::exchange(references_, references) != references ||
                        (contexts_ && (!references || has_ended_owner(host, *contexts_)));
  if (!contexts_pace_.due(round, round.settings->slow_period, has_sign)) return false;
  // Kernels before 5.14 refuse the question, which is no fault of the node.
  auto contexts = numbers_processes_as_we_do(host)
                      ? ask_rdma(host, round, "contexts", read_rdma_context_owners)
                      : Error{};
  if (contexts) forget_unseen_owners(host, *contexts);
  return std::exchange(contexts_, contexts) != contexts;
}

Workloads HolderFinder::name_holders(Host& host, const Round& round) {
  Workloads workloads;
  ContextOwners processes = contexts_.or_empty();
  std::map<std::string, Result<std::string>> devices;
  for (const OpenNode& open : search_.open()) {
    const auto [entry, is_new] = devices.try_emplace(open.node);
    auto& device = entry->second;
    if (is_new) device = host.read("/sys/class/infiniband_verbs/" + open.node + "/ibdev");
    if (device.failed()) workloads.lacking = printable(device.error().message);
    if (device) processes[std::string(trim(*device))].push_back(open.process);
  }
  for (const auto& [device, holders] : processes) {
    if (device.empty() || !round.settings->wants_device(device)) continue;
    std::vector<Workload> named;
    const std::size_t first = workloads.memlocks.size();
    for (const ProcessId holder : holders) {
      if (holder == 0) continue;
      const Reading<Workload>& workload = names_.workload_of(host, holder);
      if (workload) {
        named.push_back(*workload);
        add_memlock(workloads, first, device, *workload, names_.memlock_of(host, holder));
      }
      if (workload.failed()) workloads.lacking = printable(workload.error().message);
    }
    if (named.empty() && contains(holders, ProcessId{0}))
      workloads.lacking = "no process that /proc shows owns the context on " + printable(device);
    if (!named.empty())
      workloads.by_device[printable_name(device)] = holders_from(std::move(named));
  }
  return workloads;
}

}  // namespace ibmedic

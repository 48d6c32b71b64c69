#include "base/stored.h"
#include "collectors/list.h"
#include "collectors/readiness/memlock.h"
#include "collectors/readiness/rare_reader.h"
#include "collectors/readiness/verbs_library.h"

namespace ibmedic {

void describe(Fields& fields, NodeAccess& access) {
  fields("permissions", access.permissions);
  fields("group", access.group);
}

void describe(Fields& fields, JobDaemon& daemon) {
  fields("name", daemon.name);
  fields("unit", daemon.unit);
  fields("memlock", daemon.memlock);
  fields("starts_containers", daemon.starts_containers);
}

void describe(Fields& fields, JobDaemons& daemons) {
  fields("found", daemons.found);
  fields("lacking", daemons.lacking);
}

namespace {

// A search for the daemons waits this long for each process that the last one looked at, so that
// its cost over time does not grow with their number.
constexpr Duration daemon_rest_per_process = 600ms;

// A capture keeps only what `question` returns, and not what it reads.
template <class T, class Question>
Reading<T> ask_off_the_record(Host& host, const std::string& topic, Question question) {
  return host.ask(topic, [&] { return question(host.off_the_record()).then(stored::print<T>); })
      .then([&](const std::string& text) {
        const auto value = stored::parse<T>(text);
        return value ? value : value.error().within(topic);
      });
}

// The node is never opened, since that would hold the driver.
Reading<NodeAccess> read_node_access(Host& host, const std::string& name) {
  const std::string path = "/dev/infiniband/" + name;
  return ask_off_the_record<NodeAccess>(host, "access " + path, [&](Host& node) {
    return node.status(path).then([](const FileStatus& status) {
      return Result(NodeAccess{status.permissions, status.group});
    });
  });
}

bool is_root_of_container(Host& host) {
  for (const char* mark : {"/.dockerenv", "/run/.containerenv", "/run/systemd/container",
                           "/run/secrets/kubernetes.io"}) {
    if (host.status(mark)) return true;
  }
  // A pod that mounts the node's /dev leaves its termination-log there too, so that file marks a
  // pod only in a /dev without kmsg.
  return host.status("/dev/termination-log") && !host.status("/dev/kmsg");
}

Result<std::string> extract_nccl_pkey(OpenFile& file) {
  std::string found;
  const Outcome outcome = file.for_each_line(mebibyte, [&](std::string_view line) {
    if (trim(line).starts_with("NCCL_IB_PKEY")) found = "set";
  });
  if (!outcome) return outcome.error();
  return found;
}

class ReadinessReader : public RareReader<Readiness> {
 public:
  explicit ReadinessReader(std::shared_ptr<Host> host)
      : RareReader(std::move(host), "what jobs need", &Snapshot::readiness) {}

 private:
  Reading<Readiness> load(const Round& round) override {
    Host& host = files().host();
    if (daemons_pace_.due(round, daemons_rest_)) daemons_ = files().noted(find_daemons());
    // A capture of an earlier release has no such answer, and none of the files below.
    if (daemons_.absent()) return {};
    Readiness readiness{.verbs_nodes = read_verbs_nodes(),
                        .connection_manager = read_node_access(host, "rdma_cm"),
                        .is_container = is_root_of_container(host),
                        .library = files().noted(find_verbs_library(host)),
                        .daemons = daemons_.or_empty()};
    if (!daemons_) readiness.daemons.lacking = daemons_.error().message;
    const bool has_folder = static_cast<bool>(host.status("/dev/infiniband"));
    readiness.sees_dev = has_folder || host.status("/dev/null");
    if (readiness.connection_manager || host.status("/sys/class/misc/rdma_cm")) {
      readiness.offers_connection_manager = true;
    } else if (host.status("/sys/class/misc") || (has_folder && !readiness.is_container)) {
      readiness.offers_connection_manager = false;
    }
    for (const std::string& file : host.list("/etc/cni/net.d").or_empty())
      readiness.gives_pods_networks |= has_text(file, "multus");
    readiness.nccl_names_pkey = host.extract("/etc/nccl.conf", extract_nccl_pkey).is("set");
    // A reload hides the nodes and unloads the modules for a while. All is read afresh after it.
    if (!round.settings->one_shot && host.is_live() && !round.rdma->claim())
      doubt(readiness, "a repair is under way");
    return readiness;
  }

  void outdate(Readiness& readiness) const override {
    doubt(readiness, "the devices or the modules have just changed");
  }

  static void doubt(Readiness& readiness, std::string reason) {
    readiness.verbs_nodes = failure(std::move(reason));
    readiness.offers_connection_manager.reset();
  }

  Reading<JobDaemons> find_daemons() {
    return ask_off_the_record<JobDaemons>(files().host(), "job daemons", [&](Host& node) {
      const DaemonSearch search = find_job_daemons(node);
      daemons_rest_ = daemon_rest_per_process * static_cast<Duration::rep>(search.processes);
      return Result(search.daemons);
    });
  }

  Reading<std::map<std::string, DeviceNode>> read_verbs_nodes() {
    const std::string folder = "/sys/class/infiniband_verbs";
    const auto names = files().list(folder);
    if (!names) return names.error();
    std::map<std::string, DeviceNode> nodes;
    for (const std::string& name : *names) {
      if (!name.starts_with("uverbs")) continue;
      const auto device = files().noted(files().host().read(join({folder, name, "ibdev"}, "/")));
      if (trim(device.or_empty()).empty()) return failure(printable(name) + " names no device");
      nodes[printable_name(trim(*device))] = {name, read_node_access(files().host(), name)};
    }
    return nodes;
  }

  Reading<JobDaemons> daemons_;
  Refresh daemons_pace_;
  Duration daemons_rest_{};
};

}  // namespace

std::shared_ptr<Reader> make_readiness_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<ReadinessReader>(host);
}

}  // namespace ibmedic

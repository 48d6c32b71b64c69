#include "collectors/azure/network_direct.h"
#include "collectors/azure/waagent_conf.h"
#include "collectors/list.h"

namespace ibmedic {
namespace {

// Only the VM's size is requested, since the full metadata document holds user data and keys.
constexpr const char* size_request =
    "/metadata/instance/compute/vmSize?api-version=2021-02-01&format=text";

// Finds a line such as AGENT_VERSION = '2.9.1.1' in the Azure agent's version.py.
Result<std::string> extract_agent_version(OpenFile& file) {
  std::string version;
  const Outcome outcome = file.for_each_line(agent_file_limit, [&](std::string_view line) {
    const auto words = split_words(line);
    if (words.size() >= 3 && words[0] == "AGENT_VERSION" && words[2].size() > 2)
      version = words[2].substr(1, words[2].size() - 2);
  });
  if (!outcome) return outcome.error();
  return version;
}

Result<std::string> fetch_size(const HttpAddress& service) {
  const auto body = http_get(service, size_request, {"Metadata: true"}, 2s, attribute_limit);
  if (!body) return body.error().within("the metadata service");
  const std::string size(trim(*body));
  if (size.empty() || size.size() > label_limit ||
      to_lower(size).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") !=
          std::string::npos) {
    return invalid("the metadata service's answer is not a VM size");
  }
  return size;
}

// This is a separate reader, so that a slow metadata service delays no other value.
class SizeReader : public Reader {
 public:
  explicit SizeReader(std::shared_ptr<Host> host)
      : Reader(std::move(host), "the metadata service") {}

  // The size is kept once it is known, since it changes only when the VM restarts. Retries are
  // rare, since the metadata service allows all of a VM's software five requests a second together.
  Parts read(const Round& round) override {
    if (size_ || !retry_.due(round, 1min)) return {};
    size_ = files()
                .noted(files().host().ask(
                    "VM size", [&] { return fetch_size(round.settings->metadata_address); }))
                .then(parse_label);
    return {};
  }

  bool store(Snapshot& snapshot) override {
    snapshot.azure->vm_size = size_;
    return !size_.failed();
  }

  void store_stuck(Snapshot& snapshot, const Error& error, Duration /*stuck_for*/) override {
    snapshot.azure->vm_size = error;
  }

 private:
  Reading<std::string> size_;
  Refresh retry_;
};

class AzureReader : public SlowReader<Azure> {
 public:
  explicit AzureReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "the Azure agent's files", &Snapshot::azure),
        network_direct_(files()),
        size_(std::make_shared<SizeReader>(host)) {}

  Parts read(const Round& round) override {
    SlowReader::read(round);
    return round.settings->ask_metadata && !round.settings->knows_vm_size ? Parts{size_} : Parts{};
  }

 private:
  bool is_whole(const Azure& azure) const override {
    return !azure.agent.failed() && !azure.host_driver_version.failed() &&
           !azure.rdma_address.failed();
  }

  Reading<Azure> load(const Round& round) override {
    Azure azure{.agent = read_agent_config(files())};
    azure.agent_version = read_agent_version(azure.agent);
    network_direct_.read(round.settings->expects_network_direct, azure);
    return azure;
  }

  // The agent updates itself, but RDMA is set up by the daemon from the distribution's package. The
  // package's version is therefore preferred to that of the downloaded updates.
  Reading<Version> read_agent_version(const Reading<AgentConfig>& agent) {
    if (agent) {
      if (auto packaged = read_packaged_version()) return packaged;
    }
    constexpr std::string_view prefix = "WALinuxAgent-";
    const auto entries = files().list(agent.or_empty().library_directory);
    if (!entries) return entries.error();
    Reading<Version> highest;
    for (const std::string& entry : *entries) {
      if (!entry.starts_with(prefix) || entry.ends_with(".zip")) continue;
      const auto version = Version::parse(entry.substr(prefix.size()));
      if (version && (!highest || std::is_gt(version->order(*highest)))) highest = version;
    }
    return highest;
  }

  Reading<Version> read_packaged_version() {
    for (const char* python : {"3/dist", "3.6/site", "3.9/site", "3.10/site", "3.11/site",
                               "3.12/site", "3.13/site", "2.7/site", "2.7/dist"}) {
      const std::string path =
          std::string("/usr/lib/python") + python + "-packages/azurelinuxagent/common/version.py";
      if (auto version = files().host().extract(path, extract_agent_version).then(Version::parse))
        return version;
    }
    return {};
  }

  NetworkDirectFacts network_direct_;
  std::shared_ptr<Reader> size_;
};

}  // namespace

std::shared_ptr<Reader> make_azure_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<AzureReader>(host);
}

}  // namespace ibmedic

// Scrapes 15 s apart on an injected clock: all that `serve` does for one but HTTP. It takes the
// flags of `serve`, and answers each line of its input with a scrape and an empty line. At the end
// it prints their cost as JSON, and the last one.
#include <fmt/core.h>

#include <atomic>
#include <ctime>
#include <iostream>

#include "agent/monitor.h"
#include "cli/command_line.h"
#include "collectors/fabric/mad_attributes.h"
#include "exporter/metrics/metrics.h"
#include "host/compression.h"
#include "host/process/self.h"

namespace ibmedic {
namespace {

constexpr Duration scrape_interval = 15s;
constexpr unsigned own_lid = 1;
constexpr unsigned far_lid = 2;

// The MADs that the node's own card has to answer.
struct OwnQueries {
  std::atomic<int> port_info{0};
  std::atomic<int> counters{0};
};

// An active port with a master manager behind it. Like ConnectX, it has no 64-bit error counters.
class MadeUpPort : public MadPort {
 public:
  explicit MadeUpPort(OwnQueries& queries) : queries_(queries) {}

  Result<std::string> get(const MadQuery& query, Duration /*timeout*/) override {
    const bool is_own = query.target == MadQuery::Target::own_port;
    if (is_own) ++queries_.port_info;
    if (query.lid == own_lid) ++queries_.counters;

    std::string bytes(192, '\0');
    if (query.attribute == attribute::port_info) {
      bytes[17] = static_cast<char>(is_own ? own_lid : far_lid);
      bytes[19] = far_lid;                    // the manager's
      bytes[29] = bytes[30] = bytes[31] = 2;  // 4X
      bytes[32] = 0x14;                       // active
      bytes[33] = 0x50;                       // link up
      bytes[35] = 0x11;                       // SDR
    }
    if (query.attribute == attribute::class_port_info) bytes[2] = 0x5a;
    if (query.attribute == attribute::sm_info) bytes[20] = 3;
    return bytes;
  }

 private:
  OwnQueries& queries_;
};

// The files of a tree, a clock that moves when told to, and made-up MADs. The running kernel is
// asked nothing.
class ModelHost : public Host {
 public:
  ModelHost(const HostPaths& paths, bool has_mads)
      : files_(open_local_host(paths)), has_mads_(has_mads) {}

  void advance(Duration time) { elapsed_ = elapsed_.load() + time; }
  const OwnQueries& queries() const { return queries_; }

  Instant now() override { return start_ + elapsed_; }
  Result<std::string> extract(const std::string& path, const Extractor& extractor) override {
    return files_->extract(path, extractor);
  }
  Result<Strings> list(const std::string& path) override { return files_->list(path); }
  Result<std::string> read_link(const std::string& path) override {
    return files_->read_link(path);
  }
  Result<FileStatus> status(const std::string& path) override { return files_->status(path); }
  std::unique_ptr<HeldDirectory> hold(const std::string& path) override {
    return files_->hold(path);
  }

  bool is_live() const override { return has_mads_; }
  bool keeps_answers() const override { return has_mads_; }  // so that each question comes here
  Result<std::string> ask(const std::string& topic, const Question& question) override {
    const bool is_mad = topic == "libibumad" || topic == "fabric" || topic.starts_with("port ") ||
                        topic.ends_with("by MAD");
    return is_mad ? question() : Error{};
  }
  Outcome load_mad_library() override { return done; }
  Result<std::unique_ptr<MadPort>> open_mad_port(const std::string& /*device*/,
                                                 unsigned /*port*/) override {
    return std::unique_ptr<MadPort>(std::make_unique<MadeUpPort>(queries_));
  }

 private:
  std::shared_ptr<Host> files_;
  bool has_mads_;
  Instant start_ = system_now();
  std::atomic<Duration> elapsed_{};
  OwnQueries queries_;
};

int run(const Strings& arguments) {
  const auto line = parse_command_line(arguments);
  if (!line) return refuse(line.error());
  const Options& options = line->options;
  const auto config = load_config(options);
  if (!config) return refuse(config.error());
  const auto host = std::make_shared<ModelHost>(
      options.paths, (*config)->collectors.counter_source == CounterSource::mad);
  Monitor monitor({host, options.state_directory}, *config);

  const std::clock_t start = std::clock();
  Exposition exposition;
  std::string text;
  for (std::string order; std::getline(std::cin, order); host->advance(scrape_interval)) {
    add_metrics(*monitor.report(0ms, 1min), {.server = ServerFacts()}, exposition);
    text = exposition.finish();
    gzip(text);
    print("\n");
  }
  const double cpu_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  print(fmt::format(R"({{"cpu_seconds": {}, "port_infos": {}, "counter_mads": {}}})"
                    "\n{}",
                    cpu_seconds, host->queries().port_info.load(), host->queries().counters.load(),
                    text));
  return 0;
}

}  // namespace
}  // namespace ibmedic

int main(int count, char** arguments) {
  ibmedic::prepare_process();
  return ibmedic::run({arguments + 1, arguments + count});
}

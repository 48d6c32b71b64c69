#include "collectors/collection.h"
#include "support/memory_host.h"
#include "support/test.h"

namespace ibmedic {
namespace {

const std::string port_directory = "/sys/class/infiniband/mlx5_0/ports/1/";

struct PacedNode {
  std::shared_ptr<MemoryHost> host = std::make_shared<MemoryHost>();
  Collection collection{host};

  PacedNode() {
    write(port_directory + "state", "4: ACTIVE");
    write(port_directory + "rate", "200 Gb/sec (4X HDR)");
    write(port_directory + "pkeys/0", "0xffff");
    write(port_directory + "counters/link_downed", "0");
    write("/sys/module/mlx5_core/version", "24.10-1.1.4");
  }

  void write(const std::string& path, const std::string& text) const { host->write(path, text); }

  Snapshot scrape(bool fresh = false) {
    host->advance(15s);
    return collection.collect(std::make_shared<CollectorSettings>(),
                              std::chrono::steady_clock::now() + 1min, fresh);
  }

  void scrape_for(Duration time) {
    for (; time > 0s; time -= 15s) scrape();
  }
};

const Port& port_of(const Snapshot& snapshot) { return snapshot.devices->at(0).ports->at(0); }

}  // namespace

TEST_CASE_METHOD(PacedNode, "In a quiet hour, facts are read every five minutes and P_Keys once") {
  scrape_for(1h);
  CHECK(host->reads_of(port_directory + "state") == 240);
  CHECK(host->reads_of(port_directory + "counters/link_downed") == 240);
  CHECK(host->reads_of(port_directory + "rate") == 12);
  CHECK(host->reads_of(port_directory + "pkeys/0") == 1);
  CHECK(host->reads_of("/usr/bin/ofed_info") == 120);
}

TEST_CASE_METHOD(PacedNode, "A bounce between two scrapes has the rate read at once") {
  scrape();
  write(port_directory + "rate", "50 Gb/sec (1X HDR)");
  write(port_directory + "counters/link_downed", "1");
  CHECK(port_of(scrape()).rate->lanes == 1);
}

TEST_CASE_METHOD(
    PacedNode,
    "A failing file is tried ever more rarely, never stands for a value, and comes back") {
  scrape();
  host->write(port_directory + "counters/link_downed", failure("Invalid argument"));
  CHECK_FALSE(port_of(scrape()).counters->find("link_downed"));
  scrape_for(1h);
  CHECK(host->reads_of(port_directory + "counters/link_downed") <= 11);
  write(port_directory + "counters/link_downed", "2");
  scrape_for(30min);
  CHECK(port_of(scrape()).counters->find("link_downed") == 2U);
}

TEST_CASE_METHOD(PacedNode, "A change of state ends every back-off of the port") {
  host->write(port_directory + "rate", failure("Invalid argument"));
  write(port_directory + "state", "1: DOWN");
  scrape_for(1h);
  write(port_directory + "rate", "200 Gb/sec (4X HDR)");
  write(port_directory + "state", "4: ACTIVE");
  CHECK(port_of(scrape()).rate);
}

TEST_CASE_METHOD(PacedNode,
                 "A reloaded driver shows at once, and a fresh collection reads everything") {
  scrape();
  write("/sys/module/mlx5_core/version", "25.10-1.7.1");
  CHECK(scrape().driver->loaded->version->text() == "25.10-1.7.1");
  write("/usr/bin/ofed_info", "echo OFED-internal-25.10-1.7.1:");
  CHECK(scrape(true).driver->bundle_version);
}

}  // namespace ibmedic

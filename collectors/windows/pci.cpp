#include "collectors/list.h"
#include "collectors/windows/cards.h"

namespace ibmedic {
namespace {

class PciReader : public SlowReader<std::vector<PciFunction>> {
 public:
  explicit PciReader(const std::shared_ptr<Host>& host)
      : SlowReader(host, "SetupAPI", &Snapshot::pci) {}

 private:
  Reading<std::vector<PciFunction>> load(const Round& round) override {
    return read_windows_cards(files(), *round.settings).then([](const WindowsCards& cards) {
      std::vector<PciFunction> functions;
      for (const WindowsCard& card : cards) functions.push_back(card.function);
      return Result(functions);
    });
  }
};

}  // namespace

std::shared_ptr<Reader> make_windows_pci_reader(const std::shared_ptr<Host>& host) {
  return std::make_shared<PciReader>(host);
}

}  // namespace ibmedic

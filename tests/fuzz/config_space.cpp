#include "collectors/readiness/acs.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"

namespace ibmedic::fuzz {
namespace {

class WatchedConfig : public MemoryFile {
 public:
  using MemoryFile::MemoryFile;
  Result<std::string> read_at(std::uint64_t offset, std::size_t size) override {
    require(offset % 4 == 0 && size == 4 && offset < 4096, "a read is one word of config space");
    require(++reads_ < 1024, "no capability is read twice");
    return MemoryFile::read_at(offset, size);
  }

 private:
  int reads_ = 0;
};

}  // namespace

void config_space(std::string_view input) {
  WatchedConfig file(input);
  const auto control = find_acs_control(file);
  if (control.absent()) require(input.size() >= 0x104, "only a list that was read lacks ACS");
  if (!accepted(control)) return;
  const auto half_at = [&](std::size_t at) {
    return static_cast<unsigned char>(input[at]) + 256U * static_cast<unsigned char>(input[at + 1]);
  };
  bool is_there = false;
  for (std::size_t at = 0x100; at + 8 <= input.size(); at += 4)
    is_there |= half_at(at) == 0x0d && half_at(at + 6) == *control;
  require(is_there, "the control word is that of an ACS capability");
}

}  // namespace ibmedic::fuzz

// libFuzzer's way in: fuzz --target=NAME [its own arguments]
#include <cstddef>
#include <cstdint>

#include "fuzz/mutator.h"
#include "fuzz/targets.h"

namespace {
ibmedic::fuzz::Target target = nullptr;
}

extern "C" {

std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t room);

// libFuzzer passes over an argument that starts with two hyphens.
int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::string_view first = *count > 1 ? (*arguments)[1] : "";
  target = ibmedic::fuzz::find_target(first.substr(first.find('=') + 1));
  return 0;
}

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  target({data, size});
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t room, unsigned seed) {
  if (seed % 3 == 0) return LLVMFuzzerMutate(data, size, room);
  return ibmedic::fuzz::mutated({data, size}, seed).copy(data, room);
}
}

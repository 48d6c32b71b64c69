// Runs a target without libFuzzer: on each file, and then on seeded mutations of the files.
#include <cstdio>
#include <fstream>
#include <sstream>

#include "base/text.h"
#include "fuzz/mutator.h"
#include "fuzz/properties.h"
#include "fuzz/targets.h"

int main(int count, char** arguments) {
  using namespace ibmedic;
  if (count < 4 || !parse_decimal(arguments[2])) {
    std::fputs("usage: fuzz_replay TARGET MUTATIONS FILE...\n", stderr);
    return 2;
  }
  const fuzz::Target target = fuzz::find_target(arguments[1]);
  Strings seeds;
  for (const std::string& path : Strings(arguments + 3, arguments + count)) {
    std::ifstream file(path, std::ios::binary);
    fuzz::require(file.is_open(), "a seed can be read", path);
    std::ostringstream bytes;
    bytes << file.rdbuf();
    target(seeds.emplace_back(bytes.str()));
  }
  const std::uint64_t mutations = *parse_decimal(arguments[2]);
  for (unsigned round = 0; round < mutations; ++round)
    target(fuzz::mutated(seeds[round % seeds.size()], round));
  std::printf("%zu inputs\n", static_cast<std::size_t>(seeds.size() + mutations));
}

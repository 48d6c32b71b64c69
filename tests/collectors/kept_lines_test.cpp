#include "collectors/node/kept_lines.h"

#include <filesystem>
#include <random>

#include "collectors/node/kernel_log.h"
#include "host/own_files.h"
#include "support/test.h"

namespace ibmedic {
namespace {

struct KeptLinesRig {
  const std::string directory =
      (std::filesystem::temp_directory_path() / ("kept-" + std::to_string(std::random_device()())))
          .string();
  const std::string file = directory + "/kernel_log.json";
  const std::string start = "100 mlx5_core 0000:05:00.0: firmware version: 28.41.1000\n";
  const std::string trouble =
      "200 knem: Unknown symbol get_user_pages (err -2)\n"
      "300 mlx5_core 0000:05:00.0: Port module event[error]: module 0, Cable error, Power budget "
      "exceeded\n";

  ~KeptLinesRig() { std::filesystem::remove_all(directory); }

  // One process starts, and finds this in the kernel's log. Returns what it makes of it.
  std::string run(const std::string& log, const std::string& boot_id = "first") const {
    KeptLines kept(directory, boot_id);
    std::string lines = kept.restore(log);
    KernelEvents events;
    ModuleRefusals refusals;
    add_kernel_lines(lines, std::nullopt, events);
    add_module_refusals(lines, refusals);
    kept.keep(events, refusals);
    return lines;
  }
};

}  // namespace

TEST_CASE_METHOD(KeptLinesRig,
                 "Lines that the kernel has overwritten come back, once and in order") {
  const std::string later =
      "900 mlx5_core 0000:05:00.0: Port module event: module 0, Cable plugged\n";
  CHECK(run(start + trouble) == start + trouble);
  const std::uint64_t stamp = file_stamp(file);
  CHECK(run(start + trouble) == start + trouble);
  CHECK(run(trouble) == start + trouble);
  CHECK(run("") == start + trouble);
  CHECK(file_stamp(file) == stamp);
  CHECK(run(later) == start + trouble + later);
  CHECK(run("", "second").empty());
}

TEST_CASE_METHOD(KeptLinesRig, "A quiet log is not kept, and a damaged file of lines is replaced") {
  run(start);
  CHECK(file_stamp(file) == 0);
  REQUIRE(make_directories(directory));
  REQUIRE(replace_file(file, "{\"version\": 1, \"lin", Audience::everyone, Durability::cached));
  CHECK(run(trouble) == trouble);
  CHECK(run("") == trouble);
}

}  // namespace ibmedic

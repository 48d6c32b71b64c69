#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.h"
#include "support/memory_host.h"

// How one input stands for several files or messages.
namespace ibmedic::fuzz {

// A line "@@ <name>", and what follows it up to the line end before the next such line.
struct Part {
  std::string name;
  std::string content;
};
constexpr std::string_view part_mark = "@@ ";
std::vector<Part> parts_of(std::string_view input);

// Each part is the file of that path. One that holds "-> <target>" is a link, and one that holds
// "!" cannot be read.
class PartsHost : public MemoryHost {
 public:
  explicit PartsHost(const std::vector<Part>& parts);
  Result<Strings> list(const std::string& path) override;
  Result<std::string> read_link(const std::string& path) override;

 private:
  std::map<std::string, std::string> links_;
};

// The node on which a target shows what it has parsed. Its port is mlx5_0:1.
Snapshot one_active_port(const Rate& rate);

// For what is only ever read from disk. The folder goes when the process ends.
std::string scratch_folder();
std::string write_scratch(const char* name, std::string_view content);

}  // namespace ibmedic::fuzz

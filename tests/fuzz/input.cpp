#include "fuzz/input.h"

#include <filesystem>
#include <fstream>
#include <random>

#include "fuzz/properties.h"

namespace ibmedic::fuzz {
namespace {

struct Scratch {
  Scratch() { require(std::filesystem::create_directory(path), "a new scratch folder", path); }
  ~Scratch() { std::filesystem::remove_all(path); }

  const std::string path = (std::filesystem::temp_directory_path() / "ibmedic-fuzz-").string() +
                           std::to_string(std::random_device()());
};

}  // namespace

std::vector<Part> parts_of(std::string_view input) {
  const std::string boundary = "\n" + std::string(part_mark);
  std::vector<Part> parts;
  while (input.starts_with(part_mark)) {
    const std::string_view part = input.substr(0, input.find(boundary));
    const std::string_view heading = part.substr(0, part.find('\n'));
    parts.push_back({std::string(heading.substr(part_mark.size())),
                     std::string(part.substr(std::min(heading.size() + 1, part.size())))});
    input.remove_prefix(std::min(part.size() + 1, input.size()));
  }
  return parts;
}

PartsHost::PartsHost(const std::vector<Part>& parts) {
  for (const auto& [path, content] : parts) {
    if (content.starts_with("-> ")) links_[path] = content.substr(3);
    write(path, content == "!" ? failure(path + ": Input/output error") : Result(content));
  }
}

// In a real host's words, since a finding can quote them.
Result<Strings> PartsHost::list(const std::string& path) {
  auto names = MemoryHost::list(path);
  return names ? names : Error{Cause::absent, path + ": No such file or directory"};
}

Result<std::string> PartsHost::read_link(const std::string& path) {
  return links_.contains(path) ? Result(links_.at(path)) : Error{};
}

Snapshot one_active_port(const Rate& rate) {
  Port port{.number = 1};
  port.state = PortState::active;
  port.physical_state = PhysicalState::link_up;
  port.link_layer = std::string(infiniband_layer);
  port.rate = rate;
  Device device{.name = "mlx5_0"};
  device.ports = std::vector{port};
  Snapshot snapshot;
  snapshot.devices = std::vector{device};
  return snapshot;
}

std::string scratch_folder() {
  static const Scratch scratch;
  return scratch.path;
}

std::string write_scratch(const char* name, std::string_view content) {
  std::string path = scratch_folder() + "/" + name;
  // Emptying a file in its place makes some file systems wait for the disk.
  std::filesystem::remove(path);
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << content << std::flush),
          "a scratch file is written", path);
  return path;
}

}  // namespace ibmedic::fuzz

#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ibmedic {

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string path;
  Pairs query;                                 // decoded
  std::map<std::string, std::string> headers;  // by lower-case name

  bool is_probe() const { return path == "/-/healthy" || path == "/-/ready"; }

  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  Pairs headers;
};

}  // namespace ibmedic

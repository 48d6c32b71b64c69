// ibnetdiscover prints a line for each node, and under it one for each port that has a link:
//
//   Switch  8 "S-0000000000200000"  # "leaf1" base port 0 lid 2 lmc 0
//   [1]  "H-0000000000100000"[1](100001)  # "node1" lid 1 4xHDR
#include <unordered_map>

#include "cli/sweep/names.h"
#include "cli/sweep/plan_formats.h"

namespace ibmedic::sweep {
namespace {

constexpr auto not_found = std::string_view::npos;

bool is_node_line(std::string_view line) {
  constexpr std::string_view kinds[] = {"Switch", "Ca", "Hca", "Rt"};
  const auto words = split_words(line.substr(0, 64));
  return words.size() >= 3 && contains(kinds, words[0]) && all_digits(words[1]) &&
         words[2].starts_with('"');
}

// Takes what stands between the next two marks off the front of the text.
std::optional<std::string_view> take_between(std::string_view& text, char opening, char closing) {
  const auto start = text.find(opening);
  const auto end = start == not_found ? not_found : text.find(closing, start + 1);
  if (end == not_found) return std::nullopt;
  const std::string_view inside = text.substr(start + 1, end - start - 1);
  text.remove_prefix(end + 1);
  return inside;
}

unsigned take_port(std::string_view& text) {
  const std::uint64_t port = parse_decimal(take_between(text, '[', ']').value_or("")).value_or(0);
  return port <= highest_port ? static_cast<unsigned>(port) : 0;
}

// A description may hold quotation marks of its own.
std::string name_in_comment(std::string_view comment) {
  const auto start = comment.find('"');
  const auto end = comment.rfind('"');
  return start == end ? "" : printable(trim(comment.substr(start + 1, end - start - 1)));
}

// A file that was written for ibsim has names in place of "S-<guid>".
PlannedEnd end_with_id(std::string_view id, const std::string& name, unsigned port) {
  const auto guid = id.size() > 2 && id[1] == '-' ? parse_guid(id.substr(2)) : std::nullopt;
  if (!guid) return {.name = printable(id), .port = port};
  return {.name = std::string(plain_switch_name(name)), .guid = *guid, .port = port};
}

double rate_in_comment(std::string_view comment) {
  for (const std::string_view word : split_words(comment.substr(comment.rfind('"') + 1, 128))) {
    const auto times = word.find('x');
    if (times == not_found || !all_digits(word.substr(0, times))) continue;
    const auto lanes = static_cast<double>(parse_decimal(word.substr(0, times)).value_or(0));
    for (const LinkSpeed& speed : link_speeds()) {
      if (word.substr(times + 1) == speed.name) return lanes * speed.lane_gbps;
    }
  }
  return 0;
}

// It calls `visit` with each line and its number, until that fails.
template <class Visit>
Outcome for_each_line_of(std::string_view text, const Visit& visit) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    if (Outcome visited = visit(take_line(text), number); !visited) return visited;
  }
  return done;
}

}  // namespace

bool is_ibnetdiscover_output(std::string_view text) {
  bool is_after_node = false;
  return !for_each_line_of(text, [&](std::string_view line, std::size_t /*number*/) -> Outcome {
    if (is_after_node && line.starts_with('[')) return Error{};
    is_after_node |= is_node_line(line);
    return done;
  });
}

Result<CablePlan> parse_ibnetdiscover_output(std::string_view text) {
  CablePlan plan;
  std::optional<PlannedEnd> node;
  std::unordered_map<std::string, std::string> names;  // by GUID
  const Outcome read =
      for_each_line_of(text, [&](std::string_view line, std::size_t number) -> Outcome {
        if (is_node_line(line)) {
          const auto id = take_between(line, '"', '"');
          if (!id) return error_at(number, "a quotation mark is never closed");
          node = end_with_id(*id, name_in_comment(line), 0);
          names.try_emplace(node->guid, node->name);
        } else if (line.starts_with('[')) {
          if (!node) return error_at(number, "a port stands before any Switch or Ca");
          PlannedEnd near = *node;
          near.port = take_port(line);
          const auto id = take_between(line, '"', '"');
          const unsigned far_port = line.starts_with('[') ? take_port(line) : 0;
          if (near.port == 0 || !id || far_port == 0)
            return error_at(number,
                            "it is not a port's line, such as [1] \"H-0002c90300a1b2c3\"[1]");
          return add_cable(plan, {near, end_with_id(*id, name_in_comment(line), far_port),
                                  rate_in_comment(line), number});
        }
        return done;
      });
  if (!read) return read.error();
  // Somebody who edits the file changes the ids, and leaves the names in the comments.
  for (PlannedCable& cable : plan.cables) {
    if (const auto named = names.find(cable.other.guid);
        !cable.other.guid.empty() && named != names.end())
      cable.other.name = named->second;
  }
  return plan;
}

}  // namespace ibmedic::sweep

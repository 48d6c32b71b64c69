#include "base/hostlist.h"

#include <fmt/core.h>

#include <set>

// The notation is read here because Slurm's library is under the GPL, and absent from most nodes.
namespace ibmedic {
namespace hostlist {
namespace {

constexpr std::size_t most_digits = 18;
constexpr std::size_t most_brackets = 8;
constexpr std::string_view separators = ", \t\r\n";

Error too_many(std::size_t limit) {
  return invalid(fmt::format("it names more than {} hosts, which is the limit", limit));
}

std::string padded(std::uint64_t number, std::size_t width) {
  return fmt::format("{:0{}}", number, width);
}

// Expands what stands between two brackets. The first number of a range sets its width.
Result<Strings> numbers_in(std::string_view ranges, std::size_t limit) {
  Strings numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto dash = range.find('-');
    const std::string_view low = range.substr(0, dash);
    const std::string_view high = dash == std::string_view::npos ? low : range.substr(dash + 1);
    if (!all_digits(low) || !all_digits(high))
      return invalid(quote(range) + " is neither a number nor a range such as 1-8");
    if (std::max(low.size(), high.size()) > most_digits)
      return invalid(fmt::format("{} has more than {} digits", quote(range), most_digits));
    const std::uint64_t first = *parse_decimal(low);
    const std::uint64_t last = *parse_decimal(high);
    if (last < first) return invalid("the range " + quote(range) + " runs backwards");
    if (last - first >= limit - numbers.size()) return too_many(limit);
    for (auto number = first; number <= last; ++number)
      numbers.push_back(padded(number, low.size()));
  }
  return numbers;
}

// Appends the names of an item that has no separator outside its brackets.
Outcome expand_item(std::string_view item, std::size_t limit, Strings& names) {
  struct Part {
    std::string_view before;
    Strings numbers;
  };
  std::vector<Part> parts;
  std::size_t count = 1;
  for (auto open = item.find_first_of("[]"); open != std::string_view::npos;
       open = item.find_first_of("[]")) {
    const auto close = item.find_first_of("[]", open + 1);
    if (item[open] == ']') return invalid("a ] has no [ before it");
    if (close == std::string_view::npos || item[close] == '[') return invalid("a [ is not closed");
    if (parts.size() == most_brackets)
      return invalid(fmt::format("it has more than {} pairs of brackets", most_brackets));
    auto numbers = numbers_in(item.substr(open + 1, close - open - 1), limit);
    if (!numbers) return numbers.error();
    if (numbers->size() > limit / count) return too_many(limit);
    count *= numbers->size();
    parts.push_back({item.substr(0, open), std::move(*numbers)});
    item.remove_prefix(close + 1);
  }
  if (count > limit - names.size()) return too_many(limit);

  for (std::size_t index = 0; index < count; ++index) {
    // In Slurm's order the last bracket turns fastest, and then the others from the left.
    const std::size_t fastest = parts.empty() ? 1 : parts.back().numbers.size();
    std::size_t rest = index / fastest;
    std::string name;
    for (const Part& part : parts) {
      name += part.before;
      name += part.numbers[(&part == &parts.back() ? index : rest) % part.numbers.size()];
      rest /= part.numbers.size();
    }
    name += item;
    if (name.size() > host_name_limit)
      return invalid(fmt::format("a name is longer than {} characters", host_name_limit));
    names.push_back(std::move(name));
  }
  return done;
}

std::size_t length_of_item(std::string_view text) {
  bool in_brackets = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[' || text[at] == ']') in_brackets = text[at] == '[';
    if (!in_brackets && contains(separators, text[at])) return at;
  }
  return text.size();
}

struct Cut {
  std::string_view before, digits, after;
};

// Gives the ways to cut a name round one of its numbers, the last number first.
std::vector<Cut> cuts_of(std::string_view name, Folding folding) {
  std::vector<Cut> cuts;
  if (name.find_first_of("[]") != std::string_view::npos) return cuts;
  for (std::size_t end = name.size(); end > 0;) {
    std::size_t start = end;
    while (start > 0 && is_digit(name[start - 1])) --start;
    if (start < end && end - start <= most_digits)
      cuts.push_back({name.substr(0, start), name.substr(start, end - start), name.substr(end)});
    if (folding == Folding::for_slurm || start == 0) break;
    end = start - 1;
  }
  return cuts;
}

std::string ranges_of(std::vector<std::string_view> numbers) {
  // Numbers of one width stay together, and 9 still comes straight before 10.
  std::sort(numbers.begin(), numbers.end(), [](auto one, auto other) {
    return std::pair(one.size(), one) < std::pair(other.size(), other);
  });
  Strings ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() &&
           numbers[last + 1] == padded(*parse_decimal(numbers[last]) + 1, numbers[first].size()))
      ++last;
    ranges.push_back(first == last ? std::string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return join(ranges, ",");
}

}  // namespace
}  // namespace hostlist

Result<Strings> expand_hostlist(std::string_view text, std::size_t limit) {
  Strings names;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, hostlist::length_of_item(text));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    if (item.empty()) continue;
    const Outcome expanded = hostlist::expand_item(item, limit, names);
    if (!expanded) return expanded.error().within(quote(item));
  }
  return names;
}

std::string fold_hostlist(const Strings& names, Folding folding) {
  using Frame = std::pair<std::string_view, std::string_view>;
  const std::set<std::string_view> distinct(names.begin(), names.end());
  std::map<Frame, std::size_t> sharing;
  for (const std::string_view name : distinct)
    for (const auto& cut : hostlist::cuts_of(name, folding)) ++sharing[{cut.before, cut.after}];

  Strings items;
  std::map<Frame, std::vector<std::string_view>> groups;
  for (const std::string_view name : distinct) {
    const auto cuts = hostlist::cuts_of(name, folding);
    const auto best = std::max_element(cuts.begin(), cuts.end(), [&](auto& one, auto& other) {
      return sharing[{one.before, one.after}] < sharing[{other.before, other.after}];
    });
    if (best == cuts.end()) items.emplace_back(name);
    if (best != cuts.end()) groups[{best->before, best->after}].push_back(best->digits);
  }
  for (const auto& [frame, numbers] : groups) {
    const std::string ranges = hostlist::ranges_of(numbers);
    items.push_back(numbers.size() == 1
                        ? fmt::format("{}{}{}", frame.first, ranges, frame.second)
                        : fmt::format("{}[{}]{}", frame.first, ranges, frame.second));
  }
  std::sort(items.begin(), items.end(), natural_less);
  return join(items, ",");
}

}  // namespace ibmedic

#include "cli/sweep/plan_columns.h"

#include <cctype>
#include <iterator>
#include <utility>

namespace ibmedic::sweep {
namespace {

constexpr std::string_view node_words[] = {"name",        "device", "node",   "host",
                                           "hostname",    "switch", "leaf",   "spine",
                                           "description", "server", "system", "sw"};
constexpr std::string_view side_words[] = {
    "a",      "b",     "z",    "1",    "2",     "from",   "to",    "start",      "end",
    "source", "src",   "dest", "dst",  "local", "remote", "peer",  "neighbor",   "neighbour",
    "target", "other", "side", "near", "far",   "left",   "right", "destination"};
constexpr std::string_view adapter_words[] = {"hca", "adapter", "card", "nic", "interface", "ca"};
constexpr std::string_view idle_words[] = {"number", "no", "nr", "num", "id", "ib"};
constexpr std::string_view rate_words[] = {"rate", "speed", "gbps"};
constexpr std::size_t title_limit = 64;

bool is_known_word(std::string_view word) {
  return word == "port" || word == "guid" || contains(node_words, word) ||
         contains(side_words, word) || contains(adapter_words, word) || contains(idle_words, word);
}

// Splits "startport" into the known words that it is made of. Any other word stays whole.
Strings known_words_in(std::string_view word) {
  if (is_known_word(word)) return {std::string(word)};
  for (std::size_t size = word.size() - 1; size > 0; --size) {
    const std::string_view first = word.substr(0, size);
    if (!is_known_word(first)) continue;
    const std::string_view rest = word.substr(size);
    if (is_known_word(rest)) return {std::string(first), std::string(rest)};
    for (const std::string_view ending : {"port", "name", "guid"}) {
      const std::string_view middle = rest.substr(0, rest.size() - ending.size());
      if (rest.ends_with(ending) && is_known_word(middle))
        return {std::string(first), std::string(middle), std::string(ending)};
    }
  }
  return {std::string(word)};
}

Strings words_of_title(std::string_view title) {
  if (title.size() > title_limit) return {};
  std::string plain = to_lower(title);
  for (char& letter : plain) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= 0x80 || std::isalnum(byte) == 0) letter = ' ';
  }
  Strings words;
  for (const std::string_view word : split_words(plain)) {
    for (std::string& part : known_words_in(word)) words.push_back(std::move(part));
  }
  return words;
}

struct Title {
  std::size_t column = 0;
  Strings words;

  template <class List>
  bool has_any(const List& list) const {
    return std::any_of(words.begin(), words.end(),
                       [&](const std::string& word) { return contains(list, word); });
  }

  // A word for a side counts for more than one such as "switch".
  int likeness(const Title& other) const {
    int sum = 0;
    for (const std::string& word : words) {
      if (contains(other.words, word) && word != "name" && word != "guid")
        sum += contains(side_words, word) ? 2 : 1;
    }
    constexpr std::string_view host_words[] = {"host", "hostname", "node", "server"};
    const bool is_of_host = has_any(adapter_words) || has_any(host_words);
    return sum + (is_of_host && other.has_any(host_words) ? 1 : 0);
  }
};
using Titles = std::vector<Title>;

struct SortedTitles {
  Titles names;
  Titles ports;
  Titles devices;
  Titles guids;
  Titles rates;
};

SortedTitles sort_titles(const Strings& cells) {
  SortedTitles sorted;
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const Title title{column, words_of_title(cells[column])};
    if (title.has_any(rate_words)) {
      sorted.rates.push_back(title);
    } else if (!std::all_of(title.words.begin(), title.words.end(), is_known_word)) {
      continue;
    } else if (contains(title.words, "guid")) {
      sorted.guids.push_back(title);
    } else if (contains(title.words, "port")) {
      sorted.ports.push_back(title);
    } else if (title.has_any(adapter_words)) {
      sorted.devices.push_back(title);
    } else if (title.has_any(node_words) || title.has_any(side_words)) {
      sorted.names.push_back(title);
    }
  }
  // Beside two other names, "device" is a host's adapter.
  const auto is_device = [](const Title& title) { return contains(title.words, "device"); };
  const auto devices = std::count_if(sorted.names.begin(), sorted.names.end(), is_device);
  if (sorted.names.size() - devices == 2) {
    std::copy_if(sorted.names.begin(), sorted.names.end(), std::back_inserter(sorted.devices),
                 is_device);
    std::erase_if(sorted.names, is_device);
  }
  if (sorted.names.size() == 1 && sorted.devices.size() == 1)
    sorted.names.push_back(std::exchange(sorted.devices, {}).front());
  if (sorted.names.empty()) std::swap(sorted.names, sorted.guids);
  std::sort(sorted.names.begin(), sorted.names.end(),
            [](const Title& one, const Title& other) { return one.column < other.column; });
  return sorted;
}

// A column belongs to the end whose title is like its own. Failing that, it belongs to the end that
// lacks one, or to the one that it follows.
bool attach(const Titles& titles, const Titles& names, CableColumns& columns,
            CableColumns::Column CableColumns::End::*field) {
  Titles undecided;
  for (const Title& title : titles) {
    const int lead = title.likeness(names[1]) - title.likeness(names[0]);
    if (lead == 0) {
      undecided.push_back(title);
    } else if (std::exchange(columns.ends[lead > 0 ? 1 : 0].*field, title.column)) {
      return false;
    }
  }
  for (const Title& title : undecided) {
    const bool follows_second = undecided.size() == 1 && title.column > names[1].column;
    const bool is_second = columns.ends[0].*field || (follows_second && !(columns.ends[1].*field));
    if (std::exchange(columns.ends[is_second ? 1 : 0].*field, title.column)) return false;
  }
  return true;
}

}  // namespace

Result<CableColumns> columns_of_header(const Strings& titles) {
  const SortedTitles sorted = sort_titles(titles);
  if (sorted.names.size() < 2 || sorted.ports.empty()) return {};
  const auto ambiguity = [&](const Titles& some, std::string_view what) {
    Strings quoted;
    for (const Title& title : some) {
      if (quoted.size() < 6) quoted.push_back(quote(titles[title.column]));
    }
    return invalid("it is not clear which of the columns " + join(quoted, ", ") + " " +
                   std::string(what) + "; call them from, from port, to and to port");
  };
  if (sorted.names.size() > 2) return ambiguity(sorted.names, "name the two ends");
  if (sorted.rates.size() > 1)
    return invalid("more than one column gives a rate; keep one, or rename the others");

  CableColumns columns;
  for (std::size_t end = 0; end < 2; ++end) columns.ends[end].name = sorted.names[end].column;
  for (const auto& [some, field] : {std::pair(&sorted.ports, &CableColumns::End::port),
                                    {&sorted.devices, &CableColumns::End::device},
                                    {&sorted.guids, &CableColumns::End::guid}}) {
    if (!attach(*some, sorted.names, columns, field))
      return ambiguity(*some, "belongs to which end");
  }
  if (!sorted.rates.empty()) columns.rate = sorted.rates.front().column;
  return columns;
}

}  // namespace ibmedic::sweep

#include "agent/ticket/card_log.h"

#include "host/kernel.h"

namespace ibmedic {
namespace {

// A line must begin as a driver's does, since the audit log quotes command lines, and those can
// name a card too. The forms are "mlx5_core 0000:3b:00.0: ...", "pcieport 0000:3a:00.0: ...
// 0000:3b:00.0", "mlx5_core: probe of 0000:3b:00.0 ...", "infiniband mlx5_0: ..." and "ib0: ...".
bool is_line_of_card(std::string_view text, const TicketSubject& card) {
  const auto words = split_words(text);
  if (words.size() < 2) return false;
  const auto before_colon = [](std::string_view word) { return word.substr(0, word.find(':')); };
  const bool is_of_pci_driver = is_pci_address(words[1].substr(0, words[1].size() - 1)) ||
                                (words.size() > 3 && words[1] == "probe" && words[2] == "of");
  if (is_of_pci_driver) return !card.address.empty() && has_text(text, card.address);
  const std::string_view speaker = words[words[0] == "infiniband" ? 1 : 0];
  // A name that another card has taken since says nothing about this one.
  return card.device != nullptr && has_text(speaker, ":") &&
         card.includes(std::string(before_colon(speaker)));
}

}  // namespace

Result<std::vector<CardLogLine>> read_card_log(Host& host, const TicketSubject& card) {
  constexpr std::size_t length_limit = 512;
  constexpr std::uint64_t latest_stamp = std::uint64_t{1} << 48;
  const auto is_wanted = [&](std::string_view text) { return is_line_of_card(text, card); };
  // A capture answers with the lines that the collector kept, which are of all cards.
  const auto log =
      host.ask_kernel("kernel log", [&] { return make_kernel_log()->read_new(is_wanted); });
  if (!log) return log.error();
  std::vector<CardLogLine> lines;
  for (const std::string_view line : split(*log, '\n')) {
    const auto stamp = parse_decimal(line.substr(0, line.find(' ')));
    const std::string_view text = line.substr(line.find(' ') + 1);
    if (stamp && is_wanted(text))
      lines.push_back({Duration(std::min(*stamp, latest_stamp)), printable(text, length_limit)});
  }
  return lines;
}

}  // namespace ibmedic

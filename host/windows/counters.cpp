#include <fmt/core.h>

#include <mutex>

#include "host/windows/questions.h"
#include "host/windows/win32.h"

// clang-format off
#include <pdh.h>
#include <pdhmsg.h>
// clang-format on

namespace ibmedic::windows {
namespace {

constexpr Duration search_period = 5min;

std::string status_text(std::string_view call, PDH_STATUS status) {
  return fmt::format("{} gave {:#x}", call, static_cast<DWORD>(status));
}

// The English name of every counter set and counter, by its index. Windows has the table for
// English (language 009) whatever the display language is.
using Names = std::map<DWORD, std::wstring>;

Result<Names> read_english_names() {
  const auto table =
      registry_text(HKEY_LOCAL_MACHINE,
                    LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion\Perflib\009)", L"Counter");
  if (table.failed()) return table.error();
  const auto parts = parts_of(table.or_empty());
  Names names;
  for (std::size_t at = 0; at + 1 < parts.size(); at += 2)
    names[static_cast<DWORD>(parse_decimal(narrow(parts[at])).value_or(0))] = parts[at + 1];
  return names;
}

std::wstring local_name(const Names::value_type& entry) {
  wchar_t name[PDH_MAX_COUNTER_NAME + 1]{};
  DWORD size = PDH_MAX_COUNTER_NAME;
  return ::PdhLookupPerfNameByIndexW(nullptr, entry.first, name, &size) == ERROR_SUCCESS
             ? name
             : entry.second;
}

// Windows lists a set's counters only in the display language. Their English names are found in the
// table of names, where they follow the name of their set.
Result<std::vector<std::wstring>> english_counters(const Names& names, Names::const_iterator set) {
  std::wstring counters(65536, L'\0');
  std::wstring instances(65536, L'\0');
  auto counters_size = static_cast<DWORD>(counters.size());
  auto instances_size = static_cast<DWORD>(instances.size());
  const PDH_STATUS status = ::PdhEnumObjectItemsW(nullptr, nullptr, local_name(*set).c_str(),
                                                  counters.data(), &counters_size, instances.data(),
                                                  &instances_size, PERF_DETAIL_WIZARD, 0);
  if (status == static_cast<PDH_STATUS>(PDH_CSTATUS_NO_OBJECT)) return {};
  if (status != ERROR_SUCCESS) return failure(status_text("PdhEnumObjectItems", status));
  auto found = parts_of(counters);
  std::map<std::wstring, std::wstring> english;
  for (auto each = std::next(set); each != names.end() && english.size() < 2 * found.size(); ++each)
    english.emplace(local_name(*each), each->second);
  for (std::wstring& name : found) {
    if (english.contains(name)) name = english[name];
  }
  return found;
}

class Query {
 public:
  Result<CounterSets> read() {
    const Duration now = system_now().steady;
    if (now >= search_at_) {
      if (const Outcome opened = open(); !opened) return opened.error();
      search_at_ = now + search_period;
    }
    CounterSets sets = found_;
    const PDH_STATUS status = ::PdhCollectQueryData(query_);
    if (counters_.empty() || status == static_cast<PDH_STATUS>(PDH_NO_DATA)) return sets;
    if (status != ERROR_SUCCESS) {
      search_at_ = {};
      return failure(status_text("PdhCollectQueryData", status));
    }
    for (const Counter& counter : counters_) read_values(counter, sets.all[counter.set]);
    return sets;
  }

 private:
  struct Counter {
    std::string set;
    std::string name;
    PDH_HCOUNTER handle;
  };

  Outcome open() {
    if (query_ != nullptr) ::PdhCloseQuery(std::exchange(query_, nullptr));
    counters_.clear();
    found_ = {};
    search_at_ = {};
    const auto names = read_english_names();
    if (!names) return names.error();
    if (const PDH_STATUS status = ::PdhOpenQueryW(nullptr, 0, &query_); status != ERROR_SUCCESS)
      return failure(status_text("PdhOpenQuery", status));

    for (const std::wstring name :
         {L"Accepted Connections", L"Active Connections", L"Initiated Connections",
          L"Failed Connection Attempts", L"Connection Errors", L"Completion Queue Errors",
          L"Inbound Bytes/sec", L"Outbound Bytes/sec", L"Inbound Frames/sec",
          L"Outbound Frames/sec"})
      add(L"RDMA Activity", L"RDMA " + name);
    for (auto set = names->begin(); set != names->end(); ++set) {
      const std::string name = to_lower(narrow(set->second));
      if (!has_text(name, "mellanox") && !has_text(name, "winof")) continue;
      const auto counters = english_counters(*names, set);
      if (counters.failed()) found_.all[narrow(set->second)].error = counters.error().message;
      for (const std::wstring& counter : counters.or_empty()) add(set->second, counter);
    }
    return done;
  }

  void add(const std::wstring& set, const std::wstring& name) {
    constexpr DWORD absences[] = {PDH_CSTATUS_NO_OBJECT, PDH_CSTATUS_NO_COUNTER};
    PDH_HCOUNTER handle = nullptr;
    const PDH_STATUS status =
        ::PdhAddEnglishCounterW(query_, (L"\\" + set + L"(*)\\" + name).c_str(), 0, &handle);
    if (contains(absences, static_cast<DWORD>(status))) return;
    CounterSets::Set& found = found_.all[narrow(set)];
    if (status != ERROR_SUCCESS) found.error = status_text("PdhAddEnglishCounter", status);
    if (status == ERROR_SUCCESS) counters_.push_back({narrow(set), narrow(name), handle});
  }

  // This reads raw values, so that a "per second" counter comes as its running total.
  static void read_values(const Counter& counter, CounterSets::Set& set) {
    constexpr DWORD without_values[] = {PDH_NO_DATA, PDH_CSTATUS_NO_INSTANCE};
    DWORD size = 0;
    DWORD count = 0;
    // Windows puts the names of the items into the same buffer, after the items.
    std::vector<PDH_RAW_COUNTER_ITEM_W> items;
    PDH_STATUS status = ::PdhGetRawCounterArrayW(counter.handle, &size, &count, nullptr);
    if (status == static_cast<PDH_STATUS>(PDH_MORE_DATA)) {
      items.resize(size / sizeof items[0] + 1);
      status = ::PdhGetRawCounterArrayW(counter.handle, &size, &count, items.data());
    }
    if (status != ERROR_SUCCESS) {
      if (!contains(without_values, static_cast<DWORD>(status)))
        set.error = status_text("PdhGetRawCounterArray", status);
      return;
    }
    items.resize(std::min<std::size_t>(items.size(), count));
    for (const auto& [instance, raw] : items) {
      if (raw.CStatus == PDH_CSTATUS_VALID_DATA || raw.CStatus == PDH_CSTATUS_NEW_DATA)
        set.instances[narrow(instance)][counter.name] = static_cast<std::uint64_t>(raw.FirstValue);
    }
  }

  PDH_HQUERY query_ = nullptr;
  std::vector<Counter> counters_;
  CounterSets found_;
  Duration search_at_{};
};

}  // namespace

Result<CounterSets> read_counter_sets() {
  // The query is never destroyed, because a thread that is stuck in a provider may outlive main().
  static auto* const query = new Query;
  static auto* const in_use = new std::mutex;
  const std::lock_guard lock(*in_use);
  return query->read();
}

}  // namespace ibmedic::windows

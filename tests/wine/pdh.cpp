// Stands in for Windows's pdh.dll with a German display language, since Wine's has no sets.
// Each line of C:\counters.txt is: set, counter, instance and value, parted by tabs.

#include <windows.h>

#include <fstream>
#include <list>
#include <set>
#include <string>
#include <vector>

namespace {

constexpr DWORD no_object = 0xC0000BB8;
constexpr DWORD no_counter = 0xC0000BB9;
constexpr DWORD more_data = 0x800007D2;

struct Row {
  std::wstring set;
  std::wstring counter;
  std::wstring instance;
  std::wstring value;

  std::wstring path() const { return L"\\" + set + L"(*)\\" + counter; }
};

struct RawItem {
  wchar_t* name;
  DWORD status;
  FILETIME time;
  LONGLONG first;
  LONGLONG second;
  DWORD count;
};

std::vector<Row> rows() {
  std::wifstream file("C:\\counters.txt");
  std::vector<Row> all;
  for (Row row; std::getline(file, row.set, L'\t') && std::getline(file, row.counter, L'\t') &&
                std::getline(file, row.instance, L'\t') && std::getline(file, row.value);)
    all.push_back(row);
  return all;
}

std::wstring in_german(const std::wstring& name) {
  return L"Z\u00e4hler " + std::wstring(name.rbegin(), name.rend());
}

DWORD give(const std::wstring& text, wchar_t* buffer, DWORD* size) {
  if (text.size() >= *size) return more_data;
  buffer[text.copy(buffer, text.size())] = L'\0';
  return 0;
}

}  // namespace

extern "C" {

DWORD PdhOpenQueryW(const wchar_t* /*source*/, DWORD_PTR /*data*/, void** query) {
  *query = new std::list<std::wstring>;
  return 0;
}

DWORD PdhCloseQuery(std::list<std::wstring>* query) {
  delete query;
  return 0;
}

DWORD PdhCollectQueryData(void* /*query*/) { return 0; }

DWORD PdhLookupPerfNameByIndexW(const wchar_t* /*machine*/, DWORD index, wchar_t* name,
                                DWORD* size) {
  wchar_t table[8192]{};
  DWORD bytes = sizeof table;
  ::RegGetValueW(HKEY_LOCAL_MACHINE, LR"(SOFTWARE\Microsoft\Windows NT\CurrentVersion\Perflib\009)",
                 L"Counter", RRF_RT_ANY, nullptr, table, &bytes);
  for (const wchar_t* each = table; *each != L'\0'; each += std::wcslen(each) + 1) {
    if (each == std::to_wstring(index))
      return give(in_german(each + std::wcslen(each) + 1), name, size);
  }
  return no_counter;
}

DWORD PdhEnumObjectItemsW(const wchar_t* /*source*/, const wchar_t* /*machine*/, const wchar_t* set,
                          wchar_t* counters, DWORD* size, wchar_t* /*instances*/,
                          DWORD* /*instances_size*/, DWORD /*detail*/, DWORD /*flags*/) {
  std::set<std::wstring> names;
  std::wstring list;
  for (const Row& row : rows()) {
    if (in_german(row.set) == set && names.insert(row.counter).second)
      list += in_german(row.counter) + L'\0';
  }
  return list.empty() ? no_object : give(list, counters, size);
}

DWORD PdhAddEnglishCounterW(std::list<std::wstring>* query, const wchar_t* path, DWORD_PTR /*data*/,
                            void** counter) {
  for (const Row& row : rows()) {
    if (row.path() != path) continue;
    *counter = &query->emplace_back(path);
    return 0;
  }
  return no_counter;
}

DWORD PdhGetRawCounterArrayW(const std::wstring* path, DWORD* size, DWORD* count, RawItem* items) {
  constexpr DWORD name_room = 128;
  std::vector<Row> found = rows();
  std::erase_if(found, [&](const Row& row) { return row.path() != *path; });
  *count = static_cast<DWORD>(found.size());
  const DWORD needed = *count * (sizeof(RawItem) + name_room * sizeof(wchar_t));
  if (*size < needed) {
    *size = needed;
    return more_data;
  }
  auto* names = reinterpret_cast<wchar_t*>(items + *count);
  for (const Row& row : found) {
    DWORD room = name_room;
    give(row.instance, names, &room);
    *items++ = {.name = names, .first = std::stoll(row.value)};
    names += name_room;
  }
  return 0;
}
}

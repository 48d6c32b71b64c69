// Stands in for Windows's pdh.dll with a German display language, since Wine's has no sets.
// Each line of C:\counters.txt is: set, counter, instance and value, parted by tabs.

#include <windows.h>

#include <algorithm>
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

// Each set, followed by its counters. A name's index is its place here.
std::vector<std::wstring> english_names() {
  std::vector<std::wstring> names;
  for (const Row& row : rows()) {
    for (const std::wstring& name : {row.set, row.counter}) {
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

LSTATUS WINAPI get_registry_value(HKEY root, const wchar_t* key, const wchar_t* name, DWORD flags,
                                  DWORD* type, void* data, DWORD* size) {
  if (key == nullptr || !std::wstring(key).ends_with(L"Perflib\\009"))
    return ::RegGetValueW(root, key, name, flags, type, data, size);
  std::wstring table;
  int index = 0;
  for (const std::wstring& each : english_names())
    table += std::to_wstring(index++) + L'\0' + each + L'\0';
  if (table.size() * sizeof(wchar_t) > *size) return ERROR_MORE_DATA;
  *size = table.copy(static_cast<wchar_t*>(data), table.size()) * sizeof(wchar_t);
  return ERROR_SUCCESS;
}

// Wine's table of English names cannot be written, so the program's import is pointed here.
void stand_in_for_the_table() {
  auto* program = reinterpret_cast<char*>(::GetModuleHandleW(nullptr));
  const auto* headers = reinterpret_cast<IMAGE_NT_HEADERS*>(
      program + reinterpret_cast<IMAGE_DOS_HEADER*>(program)->e_lfanew);
  const auto& [start, size] = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
  auto* imports = reinterpret_cast<void**>(program + start);
  DWORD before = 0;
  ::VirtualProtect(imports, size, PAGE_READWRITE, &before);
  std::replace(
      imports, imports + size / sizeof(void*),
      reinterpret_cast<void*>(::GetProcAddress(::GetModuleHandleW(L"advapi32"), "RegGetValueW")),
      reinterpret_cast<void*>(&get_registry_value));
}

DWORD give(const std::wstring& text, wchar_t* buffer, DWORD* size) {
  if (text.size() >= *size) return more_data;
  buffer[text.copy(buffer, text.size())] = L'\0';
  return 0;
}

}  // namespace

extern "C" {

BOOL WINAPI DllMain(HINSTANCE /*library*/, DWORD reason, void* /*reserved*/) {
  if (reason == DLL_PROCESS_ATTACH) stand_in_for_the_table();
  return TRUE;
}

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
  const auto names = english_names();
  return index < names.size() ? give(in_german(names[index]), name, size) : no_counter;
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

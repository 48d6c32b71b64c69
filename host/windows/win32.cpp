#include "host/windows/win32.h"

#include <fmt/core.h>
#include <sddl.h>

namespace ibmedic {
namespace {

class HandleFile : public OpenFile {
 public:
  explicit HandleFile(HANDLE handle) : handle_(handle) {}

  Result<std::string> read_at(std::uint64_t offset, std::size_t size) override {
    const LARGE_INTEGER place{.QuadPart = static_cast<LONGLONG>(offset)};
    ::SetFilePointerEx(handle_, place, nullptr, FILE_BEGIN);
    std::string content;
    char buffer[16384];
    for (DWORD count = 1; count > 0 && content.size() < size; content.append(buffer, count)) {
      const auto wanted = static_cast<DWORD>(std::min(sizeof buffer, size - content.size()));
      if (::ReadFile(handle_, buffer, wanted, &count, nullptr) != 0) continue;
      if (::GetLastError() == ERROR_BROKEN_PIPE || ::GetLastError() == ERROR_HANDLE_EOF) break;
      return system_error("cannot read");
    }
    return content;
  }

 private:
  HANDLE handle_;
};

SECURITY_ATTRIBUTES attributes_from(const wchar_t* description) {
  SECURITY_ATTRIBUTES attributes{sizeof attributes};
  ::ConvertStringSecurityDescriptorToSecurityDescriptorW(description, SDDL_REVISION_1,
                                                         &attributes.lpSecurityDescriptor, nullptr);
  return attributes;
}

// Windows has a call that splits a command line, but none that quotes an argument for it.
std::string quoted(const std::string& argument) {
  if (!argument.empty() && argument.find_first_of(" \t\n\"") == std::string::npos) return argument;
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : argument) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + "\"";
}

}  // namespace

std::wstring wide(std::string_view text) {
  std::wstring result(text.size(), L'\0');
  const int size = static_cast<int>(text.size());
  result.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, result.data(), size));
  return result;
}

std::string narrow(std::wstring_view text) {
  std::string result(text.size() * 3, '\0');
  const int size = static_cast<int>(text.size());
  result.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), size, result.data(), size * 3,
                                      nullptr, nullptr));
  return result;
}

std::vector<std::wstring> parts_of(std::wstring_view list) {
  std::vector<std::wstring> parts;
  while (!list.empty() && list[0] != L'\0') {
    const std::wstring& part = parts.emplace_back(list.substr(0, list.find(L'\0')));
    list.remove_prefix(std::min(list.size(), part.size() + 1));
  }
  return parts;
}

std::wstring native_path(const std::string& path) {
  std::wstring result = wide(path);
  std::replace(result.begin(), result.end(), L'/', L'\\');
  return result;
}

std::string guid_text(const GUID& guid) {
  std::string text = fmt::format("{{{:08X}-{:04X}-{:04X}-", guid.Data1, guid.Data2, guid.Data3);
  for (int index = 0; index < 8; ++index)
    text += fmt::format("{}{:02X}", index == 2 ? "-" : "", guid.Data4[index]);
  return text + "}";
}

std::uint64_t ticks_of(const FILETIME& time) {
  return std::uint64_t{time.dwHighDateTime} << 32 | time.dwLowDateTime;
}

WallTime wall_time_of(const FILETIME& time) {
  constexpr Duration from_1601_to_1970 = 11'644'473'600s;
  return WallTime(Duration(ticks_of(time) / 10'000) - from_1601_to_1970);
}

Error system_error(std::string_view subject, DWORD number) {
  constexpr DWORD absences[] = {ERROR_FILE_NOT_FOUND,        ERROR_PATH_NOT_FOUND, ERROR_DIRECTORY,
                                ERROR_INVALID_NAME,          ERROR_INVALID_DRIVE,  ERROR_NOT_READY,
                                ERROR_SERVICE_DOES_NOT_EXIST};
  Cause cause = contains(absences, number) ? Cause::absent : Cause::failed;
  if (number == ERROR_ACCESS_DENIED) cause = Cause::denied;
  wchar_t buffer[512];
  const DWORD size = ::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                      nullptr, number, 0, buffer, std::size(buffer), nullptr);
  std::string text(trim(narrow({buffer, size})));
  if (text.ends_with('.')) text.pop_back();
  return {cause,
          fmt::format("{}: {}", subject, text.empty() ? fmt::format("error {:#x}", number) : text)};
}

Handle owned(HANDLE handle) {
  return {handle == INVALID_HANDLE_VALUE ? nullptr : handle, ::CloseHandle};
}

Handle open_shared(const std::string& path, DWORD access, DWORD flags) {
  return owned(::CreateFileW(native_path(path).c_str(), access,
                             FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                             OPEN_EXISTING, flags, nullptr));
}

Result<std::string> extract_file(const std::string& path, std::string_view shown_as,
                                 const Host::Extractor& extractor) {
  const Handle handle = open_shared(path, GENERIC_READ);
  if (!handle) return system_error(shown_as);
  HandleFile file(handle.get());
  auto content = extractor(file);
  if (!content) return content.error().within(shown_as);
  return content;
}

Result<Strings> list_directory(const std::string& path, std::string_view shown_as) {
  WIN32_FIND_DATAW entry{};
  HANDLE search = ::FindFirstFileW(native_path(path + "/*").c_str(), &entry);
  if (search == INVALID_HANDLE_VALUE) return system_error(shown_as);
  const Handle closer(search, ::FindClose);
  Strings names;
  do {
    if (std::string name = narrow(entry.cFileName); name != "." && name != "..")
      names.push_back(std::move(name));
    if (names.size() > directory_limit)
      return invalid(fmt::format("{}: more than {} entries", shown_as, directory_limit));
  } while (::FindNextFileW(search, &entry) != 0);
  if (::GetLastError() != ERROR_NO_MORE_FILES) return system_error(shown_as);
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

bool write_all(HANDLE file, std::string_view bytes) {
  for (DWORD count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    const auto size = static_cast<DWORD>(std::min(bytes.size(), mebibyte));
    if (::WriteFile(file, bytes.data(), size, &count, nullptr) == 0) return false;
  }
  return true;
}

Result<std::wstring> registry_text(HKEY root, const wchar_t* key, const wchar_t* name) {
  // The buffer is grown until the value fits, because the table of counter names does not report
  // its size beforehand.
  for (std::size_t room = 256;; room *= 4) {
    std::wstring text(room, L'\0');
    auto size = static_cast<DWORD>(room * sizeof(wchar_t));
    const LSTATUS status = ::RegGetValueW(root, key, name, RRF_RT_REG_SZ | RRF_RT_REG_MULTI_SZ,
                                          nullptr, text.data(), &size);
    if (status == ERROR_MORE_DATA && room < 16 * mebibyte) continue;
    if (status != ERROR_SUCCESS) return system_error("the registry's " + narrow(name), status);
    text.resize(size / sizeof(wchar_t));
    return text.erase(text.find_last_not_of(L'\0') + 1);
  }
}

SECURITY_ATTRIBUTES* restricted(Readers readers) {
  // The "P" blocks inherited rights, since %ProgramData% gives every user the right to add files.
  static auto own = attributes_from(L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)");
  static auto readable =
      attributes_from(L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;OW)(A;OICI;0x1200a9;;;BU)");
  return readers == Readers::same ? &own : &readable;
}

std::wstring command_line_of(const Strings& arguments) {
  // The program is always quoted, or the service manager would try "C:\Program" first.
  std::wstring line = L"\"" + native_path(arguments[0]) + L"\"";
  for (std::size_t index = 1; index < arguments.size(); ++index)
    line += L" " + wide(quoted(arguments[index]));
  return line;
}

}  // namespace ibmedic

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/host.h"

// In this order, or the first of them brings an older Winsock along.
// clang-format off
#include <winsock2.h>
#include <windows.h>
// clang-format on

namespace ibmedic {

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
// Of a list in which a NUL ends each part, and another the whole.
std::vector<std::wstring> parts_of(std::wstring_view list);
// With backslashes.
std::wstring native_path(const std::string& path);
std::string guid_text(const GUID& guid);
std::uint64_t ticks_of(const FILETIME& time);
WallTime wall_time_of(const FILETIME& time);

Error system_error(std::string_view subject, DWORD number = ::GetLastError());

// Null after either of the two values by which Windows says that a call failed.
using Handle = std::unique_ptr<void, decltype(&::CloseHandle)>;
Handle owned(HANDLE handle = nullptr);

// Lets others read, write, replace and remove the file meanwhile.
Handle open_shared(const std::string& path, DWORD access, DWORD flags = 0);
Result<std::string> extract_file(const std::string& path, std::string_view shown_as,
                                 const Host::Extractor& extractor);
Result<Strings> list_directory(const std::string& path, std::string_view shown_as);
bool write_all(HANDLE file, std::string_view bytes);

// Text of HKEY_LOCAL_MACHINE or of an open key. A list is for parts_of().
Result<std::wstring> registry_text(HKEY root, const wchar_t* key, const wchar_t* name);

// Only the system, the administrators and the owner may write. It must not be freed.
enum class Readers { same, all_users };
SECURITY_ATTRIBUTES* restricted(Readers readers);

// As the C runtime splits it again.
std::wstring command_line_of(const Strings& arguments);

}  // namespace ibmedic

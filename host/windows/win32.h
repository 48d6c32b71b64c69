#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "host/host.h"

// winsock2.h must come first, or windows.h includes an older Winsock that conflicts with it.
// clang-format off
#include <winsock2.h>
#include <windows.h>
// clang-format on

namespace ibmedic {

std::wstring wide(std::string_view text);
std::string narrow(std::wstring_view text);
// Splits a list in which a NUL ends each part, and a second NUL ends the whole list.
std::vector<std::wstring> parts_of(std::wstring_view list);
// Converts a path to UTF-16, with backslashes.
std::wstring native_path(const std::string& path);
std::string guid_text(const GUID& guid);
std::uint64_t ticks_of(const FILETIME& time);
WallTime wall_time_of(const FILETIME& time);

Error system_error(std::string_view subject, DWORD number = ::GetLastError());

// Windows reports a failed call with either NULL or INVALID_HANDLE_VALUE. owned() turns both into a
// null Handle.
using Handle = std::unique_ptr<void, decltype(&::CloseHandle)>;
Handle owned(HANDLE handle = nullptr);

// Opens the file so that others can still read, write, replace and remove it.
Handle open_shared(const std::string& path, DWORD access, DWORD flags = 0);
Result<std::string> extract_file(const std::string& path, std::string_view shown_as,
                                 const Host::Extractor& extractor);
Result<Strings> list_directory(const std::string& path, std::string_view shown_as);
bool write_all(HANDLE file, std::string_view bytes);

// Reads a text value under HKEY_LOCAL_MACHINE or under an open key. Split a list value with
// parts_of().
Result<std::wstring> registry_text(HKEY root, const wchar_t* key, const wchar_t* name);

// restricted() returns attributes that let only the system, the administrators and the owner write.
// The caller must not free them.
enum class Readers { same, all_users };
SECURITY_ATTRIBUTES* restricted(Readers readers);

// Quotes and joins the arguments so that the C runtime splits them into the same ones again.
std::wstring command_line_of(const Strings& arguments);

}  // namespace ibmedic

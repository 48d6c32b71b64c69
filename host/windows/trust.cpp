// Examines where one of the program's own files lies: who can change it, whether it survives a
// reboot, and how much room there is.

#include "base/path.h"
#include "host/own_files.h"
#include "host/process/self.h"
#include "host/windows/win32.h"

// clang-format off
#include <aclapi.h>
#include <sddl.h>
// clang-format on

namespace ibmedic {
namespace {

constexpr ACCESS_MASK replacing = DELETE | WRITE_DAC | WRITE_OWNER | GENERIC_ALL;
// For a folder, these are the rights to add a file and a folder.
constexpr ACCESS_MASK writing = FILE_WRITE_DATA | FILE_APPEND_DATA | GENERIC_WRITE;

std::string sid_text(PSID sid) {
  wchar_t* text = nullptr;
  if (sid == nullptr || ::ConvertSidToStringSidW(sid, &text) == 0) return "nobody";
  std::string result = narrow(text);
  ::LocalFree(text);
  return result;
}

std::string own_user() {
  alignas(TOKEN_USER) char buffer[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE]{};
  HANDLE token = nullptr;
  DWORD size = 0;
  ::OpenProcessToken(::GetCurrentProcess(), TOKEN_QUERY, &token);
  if (::GetTokenInformation(owned(token).get(), TokenUser, buffer, sizeof buffer, &size) == 0)
    return {};
  return sid_text(reinterpret_cast<TOKEN_USER*>(buffer)->User.Sid);
}

bool is_trusted(PSID sid) {
  static const Strings trusted{
      "S-1-5-18",                                                        // the system
      "S-1-5-32-544",                                                    // administrators
      "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464",  // TrustedInstaller
      "S-1-3-4",                                                         // whoever owns the file
      own_user()};
  return contains(trusted, sid_text(sid));
}

Outcome check_part(const std::string& path, ACCESS_MASK harmful) {
  const Handle file =
      open_shared(path, READ_CONTROL, FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT);
  if (!file) return system_error(path);
  PSID owner = nullptr;
  ACL* list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  const DWORD status = ::GetSecurityInfo(file.get(), SE_FILE_OBJECT,
                                         OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                                         &owner, nullptr, &list, nullptr, &descriptor);
  if (status != ERROR_SUCCESS) return system_error(path, status);
  const std::unique_ptr<void, decltype(&::LocalFree)> freer(descriptor, ::LocalFree);
  if (!is_trusted(owner)) return Error{Cause::denied, path + " belongs to another user"};
  const Error open_to_others{Cause::denied, "others can write to " + path};
  if (list == nullptr) return open_to_others;
  for (DWORD index = 0; index < list->AceCount; ++index) {
    ACCESS_ALLOWED_ACE* entry = nullptr;
    if (::GetAce(list, index, reinterpret_cast<void**>(&entry)) == 0) return system_error(path);
    const BYTE type = entry->Header.AceType;
    if (type == ACCESS_DENIED_ACE_TYPE || (entry->Header.AceFlags & INHERIT_ONLY_ACE) != 0 ||
        (entry->Mask & harmful) == 0)
      continue;
    if (type != ACCESS_ALLOWED_ACE_TYPE || !is_trusted(&entry->SidStart)) return open_to_others;
  }
  return done;
}

// Any user may add a folder to C:\ and a file to %ProgramData%. That is harmless, since it replaces
// nothing. Beside a program it is not, because the added file can be a library that the program
// loads.
Outcome check_each_part(const std::string& path) {
  if (!starts_with_drive(path)) return Error{Cause::denied, path + " is not on a local drive"};
  const std::size_t last = is_directory(path) ? std::string::npos : path.rfind('/');
  for (auto end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
    const bool is_drive = end == 2;
    const ACCESS_MASK harmful = (is_drive ? replacing & ~DELETE : replacing) | FILE_DELETE_CHILD |
                                (end == last ? FILE_ADD_FILE | GENERIC_WRITE : 0);
    if (Outcome checked = check_part(path.substr(0, is_drive ? 3 : end), harmful); !checked)
      return checked;
  }
  return check_part(path, replacing | writing | (is_directory(path) ? FILE_DELETE_CHILD : 0));
}

// Returns the path with every link and junction followed.
Result<std::string> final_path(const std::string& path) {
  const Handle file = open_shared(path, 0, FILE_FLAG_BACKUP_SEMANTICS);
  std::wstring name(32768, L'\0');
  const DWORD size = file ? ::GetFinalPathNameByHandleW(file.get(), name.data(), 32767, 0) : 0;
  if (size == 0) return system_error(path);
  return with_slashes(narrow(name.c_str() + 4));  // after its "\\?\"
}

}  // namespace

Outcome check_trusted(const std::string& path, const std::string& /*root*/) {
  return check_each_part(absolute_path(path))
      .then([&](auto /*checked*/) { return final_path(path); })
      .then(check_each_part);
}

Result<bool> is_in_memory(const std::string& path) {
  return ::GetDriveTypeW(native_path(absolute_path(path).substr(0, 3)).c_str()) == DRIVE_RAMDISK;
}

Result<std::uint64_t> writable_bytes(const std::string& path) {
  ULARGE_INTEGER available{};
  if (::GetDiskFreeSpaceExW(native_path(path).c_str(), &available, nullptr, nullptr) == 0)
    return system_error(path);
  return std::uint64_t{available.QuadPart};
}

}  // namespace ibmedic

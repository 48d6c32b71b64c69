#include "host/windows/spawn.h"

namespace ibmedic {
namespace {

std::wstring environment_block(const Strings& variables) {
  // Windows needs the variables sorted by name, without regard to case.
  std::map<std::string, std::string> by_name;
  for (const std::string& variable : variables)
    by_name[to_lower(variable.substr(0, variable.find('=', 1)))] = variable;
  std::wstring block;
  for (const auto& [name, variable] : by_name) block += wide(variable) + L'\0';
  return block + L'\0';
}

}  // namespace

Result<Spawned> spawn(const Spawn& request) {
  const std::string subject = "cannot run " + request.arguments[0];
  const Handle nothing = open_shared("NUL", GENERIC_READ | GENERIC_WRITE);
  STARTUPINFOEXW start{.StartupInfo{.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES}};
  STARTUPINFOW& streams = start.StartupInfo;
  streams.hStdInput = request.input != nullptr ? request.input : nothing.get();
  streams.hStdOutput = streams.hStdError =
      request.output != nullptr ? request.output : nothing.get();
  std::vector<HANDLE> inherited{streams.hStdInput};
  if (streams.hStdOutput != streams.hStdInput) inherited.push_back(streams.hStdOutput);
  for (HANDLE handle : inherited)
    ::SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);

  std::uint64_t room[64]{};
  SIZE_T size = sizeof room;
  start.lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(room);
  if (::InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &size) == 0 ||
      ::UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                  inherited.data(), inherited.size() * sizeof(HANDLE), nullptr,
                                  nullptr) == 0)
    return system_error(subject);

  std::wstring line = command_line_of(request.arguments);
  if (!request.unquoted_tail.empty()) line += L" " + wide(request.unquoted_tail);
  std::wstring environment =
      environment_block(request.environment != nullptr ? *request.environment : Strings());
  const std::wstring program = native_path(request.arguments[0]);
  const std::wstring directory = native_path(request.directory);
  const DWORD flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT | CREATE_NO_WINDOW |
                      CREATE_NEW_PROCESS_GROUP | (request.suspended ? CREATE_SUSPENDED : 0);
  PROCESS_INFORMATION child{};
  // The program is named both on its own and in the command line, so that Windows tries no other
  // file ending and searches no other folder.
  const bool created =
      ::CreateProcessW(program.c_str(), line.data(), nullptr, nullptr, TRUE, flags,
                       request.environment != nullptr ? environment.data() : nullptr,
                       directory.empty() ? nullptr : directory.c_str(), &streams, &child) != 0;
  const DWORD number = ::GetLastError();
  ::DeleteProcThreadAttributeList(start.lpAttributeList);
  if (!created) return system_error(subject, number);
  return Spawned{owned(child.hProcess), owned(child.hThread)};
}

}  // namespace ibmedic

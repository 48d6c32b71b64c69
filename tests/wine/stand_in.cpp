// Stands in for an installer, a job and OpenSM. It notes its command line in <itself>.log, and
// exits as <itself>.cmd does. With --service it is one, and with --load it holds that library.

#include <windows.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace {

SERVICE_STATUS_HANDLE handle = nullptr;

void report(DWORD state) {
  SERVICE_STATUS status{SERVICE_WIN32_OWN_PROCESS, state, SERVICE_ACCEPT_STOP};
  ::SetServiceStatus(handle, &status);
}

void WINAPI serve(DWORD /*count*/, char** names) {
  handle =
      ::RegisterServiceCtrlHandlerA(names[0], [](DWORD /*control*/) { report(SERVICE_STOPPED); });
  report(SERVICE_RUNNING);
}

}  // namespace

int main(int count, char** arguments) {
  const std::string self = arguments[0];
  const std::string first = count > 1 ? arguments[1] : "";
  if (first == "--service") {
    char name[] = "";
    const SERVICE_TABLE_ENTRYA table[] = {{name, serve}, {}};
    return ::StartServiceCtrlDispatcherA(table) != 0 ? 0 : 1;
  }
  if (first == "--load" && ::LoadLibraryA(arguments[2]) == nullptr) return 1;
  std::ofstream(self + ".log", std::ios::app) << ::GetCommandLineA() << "\n";
  if (first != "--load") return std::system((self + ".cmd").c_str());
  while (std::ifstream(self + ".log").is_open()) ::Sleep(100);
  return 0;
}

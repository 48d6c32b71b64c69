// Opens, reads and closes each file named on standard input, and prints the CPU seconds of that
// alone: the least that a process which knows its files could spend.
#include <fcntl.h>
#include <unistd.h>

#include <ctime>
#include <iostream>
#include <string>
#include <vector>

int main() {
  std::vector<std::string> paths;
  for (std::string path; std::getline(std::cin, path);) paths.push_back(path);

  const std::clock_t start = std::clock();
  for (const std::string& path : paths) {
    char content[4096];
    const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (::read(file, content, sizeof content) < 0) return 1;
    ::close(file);
  }
  std::cout << static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC << '\n';
}

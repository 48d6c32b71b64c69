// The least that an exporter could spend: for each request it reads the files that are named on
// standard input, which it keeps open, and sends the bytes of a recorded answer. It parses, judges
// and packs nothing. Usage: bench_floor PORT ANSWER_FILE
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

int listen_on_loopback(int port) {
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int listener = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) < 0) return -1;
  return ::listen(listener, 1) < 0 ? -1 : listener;
}

std::string response_with(const char* body_file) {
  std::ostringstream body;
  body << std::ifstream(body_file, std::ios::binary).rdbuf();
  return "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nConnection: close\r\nContent-Length: " +
         std::to_string(body.str().size()) + "\r\n\r\n" + body.str();
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  std::vector<int> files;
  for (std::string path; std::getline(std::cin, path);)
    files.push_back(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::string response = response_with(arguments[2]);
  const int listener = listen_on_loopback(std::stoi(arguments[1]));

  for (;;) {
    char buffer[4096];
    const int client = ::accept(listener, nullptr, nullptr);
    if (::read(client, buffer, sizeof buffer) < 0) return 1;
    for (const int file : files) {
      if (::pread(file, buffer, sizeof buffer, 0) < 0) return 1;
    }
    if (::send(client, response.data(), response.size(), MSG_NOSIGNAL) < 0) return 1;
    ::close(client);
  }
}

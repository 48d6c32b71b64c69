#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"
#include "host/host.h"

namespace ibmedic {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  void close();

 private:
  int number_ = -1;
};

// Makes the error "<subject>: <the system's text>", with the cause that the errno value stands for.
Error system_error(std::string_view subject, int number = errno);

// Whatever the path turns out to be, these neither block on a FIFO nor make a terminal the
// controlling one.
Descriptor open_for_reading(const std::string& path);
Descriptor open_for_reading(const Descriptor& directory, const std::string& name);
Descriptor open_directory(const std::string& path);

Result<std::string> extract_file(const std::string& path, std::string_view shown_as,
                                 const Host::Extractor& extractor);
Result<Strings> list_directory(const std::string& path, std::string_view shown_as);
Result<std::string> read_link_text(const std::string& path, std::string_view shown_as);

// Returns false at an error or an early end.
bool read_exactly(int descriptor, void* start, std::size_t size);
// Returns false, with errno set, if not all of the bytes were written.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace ibmedic

#include "host/process/privileged_reader.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <mutex>

#include "host/linux/child.h"
#include "host/linux/descriptor.h"

namespace ibmedic {
namespace {

constexpr unsigned reader_lifetime_seconds = 60;
// The listener asks for one of each kind at a time, and this holds even if it has been taken over.
constexpr int most_readers = 16;
constexpr std::size_t reader_answer_limit = 4 * mebibyte;

// Its arguments follow.
struct ReaderRequest {
  std::uint32_t read = 0;
  std::uint32_t arguments = 0;
};

// The text follows, which is the error's message if the read has failed.
struct ReaderAnswer {
  std::uint32_t has_failed = 0;
  Cause cause = Cause::failed;
  std::uint64_t size = 0;
};

// Capabilities belong to the whole process, and so does the way around them.
struct ReaderLauncher {
  std::mutex mutex;                            // guards the line
  std::array<std::mutex, most_readers> turns;  // one for each kind of read
  int line = -1;
  std::span<const PrivilegedRead> reads;
} reader_launcher;

std::string raw_bytes(const void* start, std::size_t size) {
  return size == 0 ? std::string() : std::string(static_cast<const char*>(start), size);
}

bool send_answer(int line, const Result<std::string>& result) {
  const std::string& text = result ? *result : result.error().message;
  const ReaderAnswer answer{result ? 0U : 1U, result ? Cause::failed : result.error().cause,
                            text.size()};
  return write_all(line, raw_bytes(&answer, sizeof answer) + text);
}

Result<std::string> receive_answer(int line, std::string_view if_cut_short) {
  ReaderAnswer answer;
  if (!read_exactly(line, &answer, sizeof answer) || answer.size > reader_answer_limit)
    return failure(std::string(if_cut_short));
  std::string text(answer.size, '\0');
  if (!read_exactly(line, text.data(), text.size())) return failure(std::string(if_cut_short));
  if (answer.has_failed != 0) return Error{answer.cause, text};
  return text;
}

// A message of one byte, which can carry a descriptor.
struct Parcel {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))]{};
  msghdr message{.msg_iov = &content,
                 .msg_iovlen = 1,
                 .msg_control = control,
                 .msg_controllen = sizeof control};
};

bool send_descriptor(int line, const Descriptor& descriptor) {
  Parcel parcel;
  const int number = descriptor.get();
  cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  header->cmsg_len = CMSG_LEN(sizeof number);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), &number, sizeof number);
  if (!descriptor) parcel.message.msg_controllen = 0;
  return TEMP_FAILURE_RETRY(::sendmsg(line, &parcel.message, MSG_NOSIGNAL)) == 1;
}

// The descriptor is invalid if none was sent, and there is nothing if the line has ended.
std::optional<Descriptor> receive_descriptor(int line) {
  Parcel parcel;
  if (TEMP_FAILURE_RETRY(::recvmsg(line, &parcel.message, MSG_CMSG_CLOEXEC)) != 1) return {};
  int number = -1;
  const cmsghdr* header = CMSG_FIRSTHDR(&parcel.message);
  if (header != nullptr && header->cmsg_len == CMSG_LEN(sizeof number))
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
  return Descriptor(number);
}

std::atomic<int> readers_alive = 0;

void reap_readers(int /*signal*/) {
  const int interrupted = errno;
  while (::waitpid(-1, nullptr, WNOHANG) > 0) --readers_alive;
  errno = interrupted;
}

// Returns the pipe that the answer will come through. The launcher does not wait for it, so that a
// read that hangs holds up no other kind.
Descriptor start_reader(int line, const HostPaths& paths, PrivilegedRead read,
                        const ReadArguments& arguments) {
  int ends[2];
  if (readers_alive >= most_readers || ::pipe2(ends, O_CLOEXEC) < 0) return {};
  Descriptor from_reader(ends[0]);
  const Descriptor to_listener(ends[1]);
  const pid_t id = ::fork();
  if (id < 0) return {};
  if (id == 0) {
    ::prctl(PR_SET_NAME, "ibmedic-read");
    ::alarm(reader_lifetime_seconds);
    ::close(line);
    from_reader.close();
    send_answer(to_listener.get(), read(*open_local_host(paths), arguments));
    ::_exit(0);
  }
  ++readers_alive;
  return from_reader;
}

[[noreturn]] void launch_readers(int line, const HostPaths& paths,
                                 std::span<const PrivilegedRead> reads) {
  ::prctl(PR_SET_NAME, "ibmedic-launch");
  close_descriptors_but({line});
  std::signal(SIGCHLD, reap_readers);
  ReaderRequest request;
  while (read_exactly(line, &request, sizeof request) && request.read < reads.size() &&
         request.arguments <= read_argument_limit) {
    ReadArguments arguments(request.arguments);
    if (!read_exactly(line, arguments.data(), arguments.size() * sizeof(std::uint32_t)) ||
        !send_descriptor(line, start_reader(line, paths, reads[request.read], arguments)))
      break;
  }
  ::_exit(0);
}

std::optional<Descriptor> ask_launcher(std::uint32_t read, const ReadArguments& arguments) {
  const ReaderRequest request{read, static_cast<std::uint32_t>(arguments.size())};
  const std::lock_guard lock(reader_launcher.mutex);
  if (!write_all(reader_launcher.line,
                 raw_bytes(&request, sizeof request) +
                     raw_bytes(arguments.data(), arguments.size() * sizeof(std::uint32_t))))
    return {};
  return receive_descriptor(reader_launcher.line);
}

// These are for other users' descriptors, a card's PCI config space, and a module's EEPROM.
bool has_rights_for_reader() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct halves[2]{};
  return ::syscall(SYS_capget, &header, halves) == 0 &&
         (halves[0].effective &
          (1U << CAP_SYS_PTRACE | 1U << CAP_SYS_ADMIN | 1U << CAP_NET_ADMIN)) != 0;
}

}  // namespace

Outcome start_reader_launcher(const HostPaths& paths, std::span<const PrivilegedRead> reads) {
  if (!has_rights_for_reader()) return done;
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
    return system_error("socketpair");
  const Descriptor launcher_line(ends[1]);
  const pid_t id = ::fork();
  if (id == 0) launch_readers(launcher_line.get(), paths, reads);
  if (id < 0) {
    const Descriptor unused(ends[0]);
    return system_error("fork");
  }
  reader_launcher.line = ends[0];
  reader_launcher.reads = reads;
  return done;
}

Result<std::string> read_with_privilege(Host& host, PrivilegedRead read,
                                        const ReadArguments& arguments) {
  if (reader_launcher.line < 0) return read(host, arguments);
  const auto& reads = reader_launcher.reads;
  const auto found = std::find(reads.begin(), reads.end(), read);
  if (found == reads.end() || arguments.size() > read_argument_limit)
    return invalid("the launcher of readers does not take this request");
  const auto kind = static_cast<std::uint32_t>(found - reads.begin());
  const std::lock_guard turn(reader_launcher.turns[kind % most_readers]);
  const auto pipe = ask_launcher(kind, arguments);
  if (!pipe) return failure("the launcher of readers has ended; restart ibmedic");
  if (!*pipe) return failure("cannot start a reader, for lack of processes or descriptors");
  return receive_answer(pipe->get(), "the reader ended without an answer");
}

}  // namespace ibmedic

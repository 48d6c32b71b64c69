#include "host/linux/state_helper.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <csignal>

#include "host/linux/child.h"
#include "host/process/heap.h"

namespace ibmedic {
namespace {

template <class Head>
struct StateMessage {
  Head head;
  std::uint64_t path_size = 0;
  std::uint64_t text_size = 0;
};

template <class Head>
bool send_state_message(int line, const Head& head, const std::string& path,
                        const std::string& text) {
  const StateMessage<Head> message{head, path.size(), text.size()};
  return write_all(
      line, std::string(reinterpret_cast<const char*>(&message), sizeof message) + path + text);
}

template <class Head>
bool receive_state_message(int line, Head& head, std::string& path, std::string& text) {
  StateMessage<Head> message;
  if (!read_exactly(line, &message, sizeof message)) return false;
  head = message.head;
  path.resize(message.path_size);
  text.resize(message.text_size);
  return read_exactly(line, path.data(), path.size()) &&
         read_exactly(line, text.data(), text.size());
}

// On these, inotify sees every change, and locking an open file never waits for a disk or a server.
bool is_on_local_filesystem(const std::string& path) {
  constexpr std::uint32_t ext4 = 0xef53;
  constexpr std::uint32_t xfs = 0x58465342;
  constexpr std::uint32_t btrfs = 0x9123683e;
  constexpr std::uint32_t zfs = 0x2fc12fc1;
  constexpr std::uint32_t tmpfs = 0x01021994;
  constexpr std::uint32_t overlay = 0x794c7630;
  struct statfs filesystem {};
  if (::statfs(path.c_str(), &filesystem) < 0) return false;
  const auto type = static_cast<std::uint32_t>(filesystem.f_type);
  return type == ext4 || type == xfs || type == btrfs || type == zfs || type == tmpfs ||
         type == overlay;
}

template <class T>
StateReply state_reply(const Result<T>& result) {
  if (!result) return {{.has_failed = true, .cause = result.error().cause}, result.error().message};
  StateReply reply;
  if constexpr (std::is_integral_v<T>) reply.head.number = *result;
  if constexpr (std::is_same_v<T, std::string>) reply.text = *result;
  return reply;
}

}  // namespace

StateHelper::StateHelper(std::string directory, int changes)
    : directory_(std::move(directory)), changes_(changes) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) return;
  Descriptor own(ends[0]);
  const Descriptor other(ends[1]);
  const pid_t id = ::fork();
  if (id == 0) serve(other.get());
  if (id > 0) line_ = std::move(own);
}

void StateHelper::serve(int line) {
  ::prctl(PR_SET_NAME, "ibmedic-state");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  close_descriptors_but({line, changes_ >= 0 ? changes_ : line});
  for (bool was_large = false;;) {
    if (was_large) release_free_memory();
    StateRequest request;
    if (!receive_state_message(line, request.head, request.path, request.text)) ::_exit(0);
    const StateReply reply = perform(request);
    if (!send_state_message(line, reply.head, "", reply.text)) ::_exit(0);
    was_large = request.text.size() + reply.text.size() > mebibyte / 4;
  }
}

StateReply StateHelper::ask(const StateRequest& request) {
  if (line_) {
    StateReply reply;
    std::string no_path;
    if (send_state_message(line_.get(), request.head, request.path, request.text) &&
        receive_state_message(line_.get(), reply.head, no_path, reply.text))
      return reply;
    line_.close();
  }
  return perform(request);
}

// The watch comes first, so that no change falls between it and the stamp.
StateReply StateHelper::stamp(const std::string& path) {
  constexpr std::uint32_t events =
      IN_CREATE | IN_DELETE | IN_MODIFY | IN_ATTRIB | IN_MOVE | IN_MOVE_SELF | IN_DELETE_SELF;
  const int watch = is_on_local_filesystem(directory_)
                        ? ::inotify_add_watch(changes_, directory_.c_str(), events | IN_ONLYDIR)
                        : -1;
  if (const int before = std::exchange(watch_, watch); before >= 0 && before != watch)
    ::inotify_rm_watch(changes_, before);
  const std::uint64_t found = file_stamp(path);
  const bool is_absent = found == 0 && errno == ENOENT;
  return {{.number = found, .is_watched = watch >= 0, .is_absent = is_absent}};
}

Result<std::uint64_t> StateHelper::replace(const StateRequest& request) const {
  const StateRequest::Head& head = request.head;
  if (head.is_conditional) {
    make_directories(directory_);
    if (file_stamp(request.path) != head.number)
      return failure(request.path + " has changed while its write was waiting");
  }
  const Outcome written = replace_file(request.path, request.text, head.audience, head.durability);
  if (!written) return written.error();
  return file_stamp(request.path);
}

StateReply StateHelper::perform(const StateRequest& request) {
  using Kind = StateRequest::Kind;
  const std::string& path = request.path;
  switch (request.head.kind) {
    case Kind::stamp: return stamp(path);
    case Kind::read: return state_reply(read_own_file(path, request.head.number));
    case Kind::replace: return state_reply(replace(request));
    case Kind::remove: return state_reply(remove_file(path));
    case Kind::rename: return state_reply(rename_file(path, request.text));
    case Kind::remove_leftovers: remove_leftovers(path); return {};
    case Kind::make_directories: return state_reply(make_directories(path));
    case Kind::writable_bytes: return state_reply(writable_bytes(path));
    case Kind::is_locked: return state_reply(is_locked(path));
    case Kind::unlock: locks_.erase(request.head.number); return {};
    case Kind::lock: break;
  }
  auto held = lock_file(path, 0ms, request.head.sharing);
  if (held) locks_[request.head.number] = std::move(*held);
  return state_reply(held);
}

}  // namespace ibmedic

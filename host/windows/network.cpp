#include <set>
#include <span>

#include "host/net/socket.h"
#include "host/net/stream.h"
#include "host/windows/questions.h"
#include "host/windows/win32.h"

// clang-format off
#include <ws2tcpip.h>
#include <ws2spi.h>
#include <iphlpapi.h>
// clang-format on

namespace ibmedic {
namespace {

using Buffer = std::vector<std::uint64_t>;  // aligned for any structure

// Repeats a call that reports how large a buffer it needs, since the need can grow between two
// calls.
template <class Call>
Result<Buffer> fill(std::string_view subject, Call call) {
  constexpr DWORD too_small[] = {ERROR_BUFFER_OVERFLOW, ERROR_INSUFFICIENT_BUFFER, WSAENOBUFS};
  DWORD size = 16384;
  for (int tries = 1;; ++tries) {
    Buffer buffer(size / sizeof(Buffer::value_type) + 1);
    const DWORD status = call(static_cast<void*>(buffer.data()), &size);
    if (status == NO_ERROR) return buffer;
    if (status == ERROR_NO_DATA) return Buffer();
    if (tries == 5 || !contains(too_small, status))
      return failure(system_error(subject, status).message);
  }
}

std::string ip_text(int family, const void* address) {
  char text[INET6_ADDRSTRLEN]{};
  ::inet_ntop(family, address, text, sizeof text);
  return text;
}

std::string ip_text(const SOCKADDR* address) {
  const auto& any = *reinterpret_cast<const SOCKADDR_INET*>(address);
  return any.si_family == AF_INET ? ip_text(AF_INET, &any.Ipv4.sin_addr)
                                  : ip_text(AF_INET6, &any.Ipv6.sin6_addr);
}

windows::Adapters::Adapter adapter_of(const MIB_IF_ROW2& row) {
  return {.guid = guid_text(row.InterfaceGuid),
          .name = narrow(row.Alias),
          .description = narrow(row.Description),
          .index = row.InterfaceIndex,
          .type = row.Type,
          .medium = static_cast<unsigned>(row.PhysicalMediumType),
          .status = static_cast<unsigned>(row.OperStatus),
          .mtu = row.Mtu,
          .enabled = row.AdminStatus != NET_IF_ADMIN_STATUS_DOWN,
          .is_hardware = row.InterfaceAndOperStatusFlags.HardwareInterface != 0,
          .bits_per_second = row.ReceiveLinkSpeed,
          .statistics = {{"rx_bytes", row.InOctets},
                         {"tx_bytes", row.OutOctets},
                         {"rx_packets", row.InUcastPkts + row.InNUcastPkts},
                         {"tx_packets", row.OutUcastPkts + row.OutNUcastPkts},
                         {"rx_errors", row.InErrors},
                         {"tx_errors", row.OutErrors},
                         {"rx_dropped", row.InDiscards},
                         {"tx_dropped", row.OutDiscards}}};
}

Result<Buffer> tcp_table(int family) {
  return fill("GetExtendedTcpTable", [&](void* buffer, DWORD* size) {
    return ::GetExtendedTcpTable(buffer, size, FALSE, family, TCP_TABLE_OWNER_PID_ALL, 0);
  });
}

template <class Table>
auto rows_of(const Buffer& buffer) {
  const auto* table = reinterpret_cast<const Table*>(buffer.data());
  return buffer.empty() ? decltype(std::span(table->table, 0))()
                        : std::span(table->table, table->dwNumEntries);
}

}  // namespace

Result<windows::Adapters> windows::read_adapters() {
  const auto buffer = fill("GetAdaptersAddresses", [](void* first, DWORD* size) {
    constexpr ULONG flags = GAA_FLAG_SKIP_ANYCAST | GAA_FLAG_SKIP_MULTICAST |
                            GAA_FLAG_SKIP_DNS_SERVER | GAA_FLAG_INCLUDE_GATEWAYS |
                            GAA_FLAG_INCLUDE_ALL_INTERFACES;
    return ::GetAdaptersAddresses(AF_UNSPEC, flags, nullptr,
                                  static_cast<IP_ADAPTER_ADDRESSES*>(first), size);
  });
  if (!buffer) return buffer.error();
  Adapters adapters;
  for (const auto* each = reinterpret_cast<const IP_ADAPTER_ADDRESSES*>(buffer->data());
       each != nullptr; each = each->Next) {
    MIB_IF_ROW2 row{.InterfaceLuid = each->Luid};
    const DWORD status = ::GetIfEntry2(&row);
    if (status == ERROR_FILE_NOT_FOUND) continue;  // it has just gone
    if (status != NO_ERROR) return system_error("GetIfEntry2", status);
    if (row.InterfaceAndOperStatusFlags.FilterInterface != 0) continue;
    Adapters::Adapter& adapter = adapters.all.emplace_back(adapter_of(row));
    adapter.has_gateway = each->FirstGatewayAddress != nullptr;
    for (const auto* own = each->FirstUnicastAddress; own != nullptr; own = own->Next) {
      adapter.addresses.push_back(ip_text(own->Address.lpSockaddr) + "/" +
                                  std::to_string(own->OnLinkPrefixLength));
    }
  }
  return adapters;
}

Result<windows::Protocols> windows::read_protocols() {
  int count = 0;
  auto buffer = fill("WSCEnumProtocols", [&](void* first, DWORD* size) {
    int error = 0;
    count = ::WSCEnumProtocols(nullptr, static_cast<WSAPROTOCOL_INFOW*>(first), size, &error);
    return static_cast<DWORD>(count < 0 ? error : NO_ERROR);
  });
  if (!buffer) return buffer.error();
  Protocols protocols;
  for (auto& entry : std::span(reinterpret_cast<WSAPROTOCOL_INFOW*>(buffer->data()), count)) {
    wchar_t written[MAX_PATH + 1]{};
    wchar_t path[4 * MAX_PATH]{};
    int length = MAX_PATH;
    int error = 0;
    if (::WSCGetProviderPath(&entry.ProviderId, written, &length, &error) == 0)
      ::ExpandEnvironmentStringsW(written, path, std::size(path) - 1);
    protocols.all.push_back({.provider_id = guid_text(entry.ProviderId),
                             .name = narrow(entry.szProtocol),
                             .path = narrow(path),
                             .service_flags = entry.dwServiceFlags1,
                             .provider_flags = entry.dwProviderFlags,
                             .version = static_cast<unsigned>(entry.iVersion),
                             .family = static_cast<unsigned>(entry.iAddressFamily),
                             .socket_type = static_cast<unsigned>(entry.iSocketType),
                             .protocol = static_cast<unsigned>(entry.iProtocol),
                             .max_offset = static_cast<unsigned>(entry.iProtocolMaxOffset)});
  }
  return protocols;
}

Result<windows::Connections> windows::read_connections() {
  const auto ipv4 = tcp_table(AF_INET);
  if (!ipv4) return ipv4.error();
  const auto ipv6 = is_ipv6_usable() ? tcp_table(AF_INET6) : Buffer();
  if (!ipv6) return ipv6.error();
  Connections connections;
  const auto add = [&](const auto& row, const std::string& address) {
    if (row.dwState == MIB_TCP_STATE_ESTAB)
      connections.all.push_back({address, ::ntohs(row.dwLocalPort), ::ntohs(row.dwRemotePort)});
  };
  for (const auto& row : rows_of<MIB_TCPTABLE_OWNER_PID>(*ipv4))
    add(row, ip_text(AF_INET, &row.dwLocalAddr));
  for (const auto& row : rows_of<MIB_TCP6TABLE_OWNER_PID>(*ipv6))
    add(row, ip_text(AF_INET6, row.ucLocalAddr));
  return connections;
}

const int any_address_family = AF_UNSPEC;
const int stream_socket = SOCK_STREAM;

// WSAPoll() does not report a failed connection before Windows 10 2004. select() takes a set of any
// size, which is a count and then the sockets.
void wait_for_sockets(std::span<SocketWait> sockets, Duration patience) {
  static_assert(offsetof(fd_set, fd_array) == sizeof(SOCKET));
  std::vector<SOCKET> reading{0};
  std::vector<SOCKET> writing{0};
  for (const SocketWait& each : sockets) {
    auto& set = each.event == SocketEvent::readable ? reading : writing;
    set.push_back(static_cast<SOCKET>(each.socket));
    ++set[0];
  }
  std::vector<SOCKET> failed = writing;
  const auto as_set = [](std::vector<SOCKET>& set) {
    return set[0] == 0 ? nullptr : reinterpret_cast<fd_set*>(set.data());
  };
  patience = std::clamp<Duration>(patience, 0ms, 24h);
  timeval timeout{static_cast<long>(patience / 1s), static_cast<long>(patience % 1s / 1us)};
  if (::select(0, as_set(reading), as_set(writing), as_set(failed), &timeout) <= 0) return;
  std::set<SOCKET> ready;
  for (const auto* set : {&reading, &writing, &failed})
    ready.insert(set->data() + 1, set->data() + 1 + set->front());
  for (SocketWait& each : sockets) each.is_ready = ready.contains(static_cast<SOCKET>(each.socket));
}

std::size_t make_room_for_sockets(std::size_t wanted) { return std::max<std::size_t>(wanted, 1); }

bool is_ipv6_usable() {
  const SOCKET probe = ::socket(AF_INET6, SOCK_STREAM, 0);
  return probe != INVALID_SOCKET && ::closesocket(probe) == 0;
}

}  // namespace ibmedic

#include "host/rdma/registers.h"

namespace ibmedic {
namespace {

constexpr unsigned general_info_attribute = 0x17;
constexpr unsigned register_attribute = 0x51;
enum RegisterId : unsigned {
  no_register = 0,
  pmlp = 0x5002,
  ppcnt = 0x5008,
  plib = 0x500a,
  pddr = 0x5031,
  pphcr = 0x503e
};

struct RegisterRow {
  std::string_view name;
  RegisterId id = no_register;
  std::uint8_t group = 0;  // of PPCNT
  std::uint8_t page = 0;   // of PDDR
};

// PDDR's page 9 must stay out of this list, since to read its latched flags may clear them.
constexpr RegisterRow register_row(PortRegister page) {
  switch (page) {
    case PortRegister::general_info: return {"GeneralInfo"};
    case PortRegister::statistics: return {"PPCNT statistics", ppcnt, 0x16};
    case PortRegister::retransmissions: return {"PPCNT retransmissions", ppcnt, 0x22};
    case PortRegister::histogram: return {"PPCNT histogram", ppcnt, 0x23};
    case PortRegister::histogram_bins: return {"PPHCR", pphcr};
    case PortRegister::operation: return {"PDDR operation", pddr, 0, 0};
    case PortRegister::diagnosis: return {"PDDR diagnosis", pddr, 0, 1};
    case PortRegister::module_in_dbm: return {"PDDR module in dBm", pddr, 0, 3};
    case PortRegister::module_in_microwatts: return {"PDDR module", pddr, 0, 3};
    case PortRegister::last_fall: return {"PDDR link down", pddr, 0, 6};
    case PortRegister::module_lanes: return {"PMLP", pmlp};
    case PortRegister::port_number: return {"PLIB", plib};
  }
  return {};
}

}  // namespace

std::string_view name_of(PortRegister page) { return register_row(page).name; }

Result<RegisterRequest> request_for(PortRegister page, unsigned port, PortNumbering numbering) {
  const RegisterRow row = register_row(page);
  if (row.id == no_register) return RegisterRequest{general_info_attribute};
  // 255 stands for all ports.
  if (port < 1 || port > 254) return failure("no port has that number");
  const bool by_infiniband = numbering == PortNumbering::infiniband;
  if (by_infiniband && (row.id == pmlp || row.id == plib))
    return failure("that register takes only the switch's own port numbers");

  RegisterRequest request{register_attribute, row.id};
  request.index[1] = static_cast<std::uint8_t>(port);
  request.index[2] = by_infiniband ? 0x40 : 0;
  request.index[3] = row.group;
  request.index[4] = page == PortRegister::module_in_microwatts ? 0x20 : 0;
  request.index[7] = row.page;
  return request;
}

bool is_answer_for(PortRegister page, std::string_view bytes) {
  const RegisterRow row = register_row(page);
  if (bytes.size() < RegisterRequest().index.size()) return false;
  if (row.id == ppcnt) return (bytes[3] & 0x3f) == row.group;
  return row.id != pddr || static_cast<std::uint8_t>(bytes[7]) == row.page;
}

}  // namespace ibmedic

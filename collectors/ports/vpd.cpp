#include "collectors/ports/vpd.h"

namespace ibmedic {
namespace {

constexpr unsigned char product_name_tag = 0x82;
constexpr unsigned char read_only_tag = 0x90;
// Both a resource and a field start with three bytes, the last of which hold its length.
constexpr std::size_t vpd_header = 3;

std::string vpd_text(std::string_view bytes) {
  return printable(trim(bytes.substr(0, bytes.find('\0'))));
}

void read_vpd_fields(std::string_view fields, VitalProductData& data) {
  while (fields.size() >= vpd_header) {
    const std::string_view keyword = fields.substr(0, 2);
    const std::size_t length = static_cast<unsigned char>(fields[2]);
    if (fields.size() < vpd_header + length) return;
    const std::string value = vpd_text(fields.substr(vpd_header, length));
    if (keyword == "PN") data.part_number = value;
    if (keyword == "SN") data.serial_number = value;
    if (keyword == "EC") data.revision = value;
    fields.remove_prefix(vpd_header + length);
  }
}

}  // namespace

VitalProductData parse_vpd(std::string_view bytes) {
  // NVIDIA's own scripts look for the mark anywhere in the file.
  VitalProductData data{.manages_switches = has_text(bytes, "SMDL=SW_MNG")};
  while (bytes.size() >= vpd_header) {
    const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes[at]); };
    const std::string_view content = bytes.substr(vpd_header, byte(1) + 256U * byte(2));
    if (byte(0) == read_only_tag) read_vpd_fields(content, data);
    if (byte(0) != product_name_tag) break;
    data.product = vpd_text(content);
    bytes.remove_prefix(vpd_header + content.size());
  }
  return data;
}

}  // namespace ibmedic

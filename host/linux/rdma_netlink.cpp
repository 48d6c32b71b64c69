#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>

#include <cstring>
#include <vector>

#include "host/linux/descriptor.h"
#include "host/linux/netlink.h"
#include "host/rdma/netlink.h"

namespace ibmedic {
namespace {

// RDMA_NLDEV_CMD_RES_CTX_GET and RDMA_NLDEV_ATTR_RES_CTX, which headers before Linux 5.14 lack.
constexpr int list_contexts_command = 22;
constexpr int contexts_attribute = 86;

// The attributes of a message, or of a nest.
class Attributes {
 public:
  explicit Attributes(const nlmsghdr& message) { mnl_attr_parse(&message, 0, keep, &all_); }
  explicit Attributes(const nlattr* nest) {
    if (nest != nullptr) mnl_attr_parse_nested(nest, keep, &all_);
  }

  std::string text(int type) const {
    const nlattr* found = find(type);
    if (found == nullptr) return {};
    const char* start = mnl_attr_get_str(found);
    return {start, ::strnlen(start, mnl_attr_get_payload_len(found))};
  }

  Result<std::uint64_t> number(int type) const {
    const nlattr* found = find(type);
    const int size = found == nullptr ? 0 : mnl_attr_get_payload_len(found);
    if (size == 4) return std::uint64_t{mnl_attr_get_u32(found)};
    if (size == 8) return mnl_attr_get_u64(found);
    return {};
  }

  std::vector<Attributes> table(int type) const {
    std::vector<Attributes> rows;
    for (const nlattr* row : Attributes(find(type)).all_) rows.emplace_back(row);
    return rows;
  }

  Counts counts(int table_type, int name_type, int value_type) const {
    Counts counts;
    for (const Attributes& row : table(table_type)) {
      if (const auto value = row.number(value_type)) counts[row.text(name_type)] = *value;
    }
    return counts;
  }

 private:
  static int keep(const nlattr* attribute, void* all) {
    static_cast<std::vector<const nlattr*>*>(all)->push_back(attribute);
    return MNL_CB_OK;
  }

  const nlattr* find(int type) const {
    for (const nlattr* attribute : all_) {
      if (mnl_attr_get_type(attribute) == type) return attribute;
    }
    return nullptr;
  }

  std::vector<const nlattr*> all_;
};

Outcome ask(int command, int flags, std::initializer_list<std::pair<int, unsigned>> arguments,
            const std::function<void(const Attributes&)>& on_answer) {
  // Opening the socket would load ib_core again if it had been unloaded. So this asks only while
  // there is a device, which keeps ib_core loaded. The fabric simulator has devices but no ib_core.
  if (!open_directory("/sys/module/ib_core") ||
      list_directory("/sys/class/infiniband", "").or_empty().empty())
    return Error{};

  alignas(nlmsghdr) char buffer[64]{};
  nlmsghdr* request = mnl_nlmsg_put_header(buffer);
  request->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
  request->nlmsg_flags = NLM_F_REQUEST | flags;
  for (const auto& [type, value] : arguments) mnl_attr_put_u32(request, type, value);
  const Outcome outcome = ask_netlink(
      NETLINK_RDMA, *request, [&](const nlmsghdr& message) { on_answer(Attributes(message)); });
  return outcome ? outcome : outcome.error().within("RDMA");
}

}  // namespace

Result<Counts> read_rdma_indexes() {
  Counts indexes;
  const Outcome outcome = ask(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, {}, [&](const Attributes& device) {
    if (const auto index = device.number(RDMA_NLDEV_ATTR_DEV_INDEX))
      indexes[device.text(RDMA_NLDEV_ATTR_DEV_NAME)] = *index;
  });
  if (!outcome) return outcome.error();
  return indexes;
}

Result<Counts> read_rdma_statistics(const std::string& device, unsigned index, unsigned port) {
  Result<Counts> counters;
  const Outcome outcome =
      ask(RDMA_NLDEV_CMD_STAT_GET, 0,
          {{RDMA_NLDEV_ATTR_DEV_INDEX, index}, {RDMA_NLDEV_ATTR_PORT_INDEX, port}},
          [&](const Attributes& answer) {
            if (answer.text(RDMA_NLDEV_ATTR_DEV_NAME) != device) return;
            counters = answer.counts(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS,
                                     RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
                                     RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE);
          });
  return outcome ? counters : outcome.error();
}

Result<std::map<std::string, Counts>> read_rdma_resources() {
  std::map<std::string, Counts> devices;
  const Outcome outcome =
      ask(RDMA_NLDEV_CMD_RES_GET, NLM_F_DUMP, {}, [&](const Attributes& device) {
        devices[device.text(RDMA_NLDEV_ATTR_DEV_NAME)] =
            device.counts(RDMA_NLDEV_ATTR_RES_SUMMARY, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME,
                          RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR);
      });
  if (!outcome) return outcome.error();
  return devices;
}

Result<Counts> read_rdma_owners(unsigned index, RdmaObject kind) {
  const bool pairs = kind == RdmaObject::queue_pair;
  Counts owners{{"", 0}};
  const Outcome outcome =
      ask(pairs ? RDMA_NLDEV_CMD_RES_QP_GET : RDMA_NLDEV_CMD_RES_MR_GET, NLM_F_DUMP,
          {{RDMA_NLDEV_ATTR_DEV_INDEX, index}}, [&](const Attributes& answer) {
            for (const Attributes& object :
                 answer.table(pairs ? RDMA_NLDEV_ATTR_RES_QP : RDMA_NLDEV_ATTR_RES_MR))
              ++owners[object.text(RDMA_NLDEV_ATTR_RES_KERN_NAME)];
          });
  if (!outcome) return outcome.error();
  return owners;
}

Result<ContextOwners> read_rdma_context_owners() {
  const auto indexes = read_rdma_indexes();
  if (!indexes) return indexes.error();
  ContextOwners owners;
  for (const auto& [device, index] : *indexes) {
    auto& threads = owners[device];
    const Outcome outcome = ask(
        list_contexts_command, NLM_F_DUMP,
        {{RDMA_NLDEV_ATTR_DEV_INDEX, static_cast<unsigned>(index)}}, [&](const Attributes& answer) {
          for (const Attributes& context : answer.table(contexts_attribute)) {
            threads.push_back(
                static_cast<std::uint32_t>(context.number(RDMA_NLDEV_ATTR_RES_PID).value_or(0)));
          }
        });
    if (!outcome) return outcome.error();
  }
  return owners;
}

}  // namespace ibmedic

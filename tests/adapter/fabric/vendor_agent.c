// Answers NVIDIA's class of MADs from a table that a test writes, for each card and switch port.
#include "fabric.h"

enum { HEADER_BYTES = 36, ATTRIBUTE_OFFSET = 16, UNSUPPORTED_REGISTER = 0x14 };

// A request is answered only if it equals an entry's from its attribute on, in every byte.
struct entry {
  u8 request[sizeof(struct ib_mad) - ATTRIBUTE_OFFSET];
  u8 answer[sizeof(struct ib_mad) - HEADER_BYTES];
};

u16 answer_vendor_mad(struct card* card, const struct table* table, struct ib_mad* mad) {
  const struct entry* const entries = (const void*)table->bytes;
  u8* const bytes = (u8*)mad;

  for (size_t index = 0; index < table->size / sizeof(*entries); ++index) {
    if (mad->mad_hdr.method != IB_MGMT_METHOD_GET ||
        memcmp(entries[index].request, bytes + ATTRIBUTE_OFFSET, sizeof(entries->request)) != 0)
      continue;
    memcpy(bytes + HEADER_BYTES, entries[index].answer, sizeof(entries->answer));
    return 0;
  }
  card->requests[UNLISTED_MADS] += table->size >= sizeof(*entries);
  return UNSUPPORTED_REGISTER;
}

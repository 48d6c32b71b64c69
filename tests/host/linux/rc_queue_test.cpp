// How a queue is made, on a stand-in for libibverbs: soft RoCE pins no memory for its queues.
#include <cerrno>

#include "host/linux/verbs_library.h"
#include "support/test.h"

namespace ibmedic {
namespace {

struct VerbsScript {
  std::string failing_call;
  int number = 0;
  bool knows_relaxed_ordering = true;
  int granted_access = 0;
};
VerbsScript verbs_script;

template <class Object>
Object* make_or_fail(std::string_view call) {
  static Object object{};
  errno = verbs_script.number;
  return call == verbs_script.failing_call ? nullptr : &object;
}

Result<std::unique_ptr<RcQueue>> create_scripted_queue(VerbsScript script) {
  verbs_script = std::move(script);
  static constexpr auto succeed = [](auto... /*arguments*/) { return 0; };
  static const Verbs verbs{
      .query_port = succeed,
      .query_gid = succeed,
      .alloc_pd = [](ibv_context* /*context*/) { return make_or_fail<ibv_pd>("ibv_alloc_pd"); },
      .dealloc_pd = succeed,
      .reg_mr = [](ibv_pd* /*domain*/, void* /*memory*/, std::size_t /*size*/,
                   int access) -> ibv_mr* {
        errno = EINVAL;
        if ((access & IBV_ACCESS_RELAXED_ORDERING) != 0 && !verbs_script.knows_relaxed_ordering)
          return nullptr;
        verbs_script.granted_access = access;
        return make_or_fail<ibv_mr>("ibv_reg_mr");
      },
      .dereg_mr = succeed,
      .create_cq = [](auto... /*arguments*/) { return make_or_fail<ibv_cq>("ibv_create_cq"); },
      .destroy_cq = succeed,
      .create_qp = [](auto... /*arguments*/) { return make_or_fail<ibv_qp>("ibv_create_qp"); },
      .modify_qp = succeed,
      .destroy_qp = succeed};
  return create_rc_queue(verbs, {nullptr, succeed}, {.words = 8});
}

}  // namespace

TEST_CASE("The memlock limit is no fault of the card, whichever call runs into it") {
  const std::string call = GENERATE("ibv_reg_mr", "ibv_create_cq", "ibv_create_qp");
  const Error error = create_scripted_queue({call, GENERATE(ENOMEM, EPERM)}).error();
  CHECK(error.cause == Cause::denied);
  CHECK_THAT(error.message, Contains(call) && Contains("ulimit -l"));
  CHECK(create_scripted_queue({call, EIO}).error().cause == Cause::failed);
}

TEST_CASE("A queue asks for relaxed ordering, and works where that is refused") {
  const bool is_known = GENERATE(true, false);
  CHECK(create_scripted_queue({.knows_relaxed_ordering = is_known}));
  CHECK(((verbs_script.granted_access & IBV_ACCESS_RELAXED_ORDERING) != 0) == is_known);
  CHECK((verbs_script.granted_access & IBV_ACCESS_REMOTE_WRITE) != 0);
}

TEST_CASE("A thread moves to the card's CPUs, but never to one alone or to a forbidden one") {
  CHECK(usable_cpus({4, 5, 6, 7}, {0, 1, 5, 6}) == std::vector<unsigned>{5, 6});
  CHECK(usable_cpus({4, 5, 6, 7}, {0, 1, 5}).empty());
  CHECK(usable_cpus({}, {0, 1}).empty());
}

}  // namespace ibmedic

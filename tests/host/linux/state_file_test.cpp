#include "host/state_file.h"

#include <cstdlib>
#include <filesystem>

#include "support/test.h"

namespace ibmedic {
namespace {

// Version 1 of this made-up format called its field "total".
struct Tally {
  static constexpr int format_version = 2;
  int count = 0;
  std::string note;
};

void describe(Fields& fields, Tally& tally) {
  fields.required("count", tally.count);
  fields("note", tally.note);
}

Result<Json> rename_total(const Json& old) { return Json::object({{"count", old["total"]}}); }

std::string make_temporary_directory() {
  std::string name = std::filesystem::temp_directory_path() / "ibmedic-XXXXXX";
  REQUIRE(::mkdtemp(name.data()) != nullptr);
  return name;
}

struct TallyOnDisk {
  std::string directory = make_temporary_directory();
  StateFile<Tally> file{directory + "/tally.json",
                        {.size_limit = 100, .migrations = {rename_total}}};

  ~TallyOnDisk() { std::filesystem::remove_all(directory); }
  void put(std::string_view text) const {
    REQUIRE(replace_file(file.path(), text, Audience::everyone, Durability::cached));
  }
  std::string text() const { return read_own_file(file.path(), 1000).or_empty(); }
};

}  // namespace

TEST_CASE_METHOD(TallyOnDisk, "A state file of an older format is migrated") {
  CHECK(file.load().absent());
  put(R"({"version": 1, "total": 7})");
  CHECK(file.has_changed());
  const auto tally = file.load();
  REQUIRE(error_of(tally) == "no error");
  REQUIRE(file.save(*tally));
  CHECK_FALSE(file.has_changed());
  CHECK(text() == "{\n \"version\": 2,\n \"count\": 7,\n \"note\": \"\"\n}\n");
}

TEST_CASE_METHOD(TallyOnDisk, "A state file of a newer release is never replaced") {
  REQUIRE(file.save({1}));
  const std::string newer = R"({"version": 3})";
  put(newer);
  CHECK_THAT(error_of(file.save({2})), Contains("tally.json: format version 3 is from a newer"));
  CHECK(text() == newer);
}

TEST_CASE_METHOD(TallyOnDisk, "A state file that is damaged can be set aside or replaced") {
  put("{");
  REQUIRE(file.load().error().cause == Cause::invalid);
  const auto kept = file.set_aside();
  CHECK(kept.is(file.path() + ".set-aside"));
  CHECK(read_own_file(kept.or_empty(), 100).is("{"));
  put("[");
  REQUIRE(file.save({3}));
  CHECK(file.load().or_empty().count == 3);
}

TEST_CASE_METHOD(TallyOnDisk, "A state file is not written unless it could be read back") {
  REQUIRE(file.save({1}));
  CHECK_THAT(error_of(file.save({2, std::string(100, 'x')})), Contains("over its limit"));
  CHECK_THAT(error_of(file.save({(1 << 30) + 1})), Contains("could not be read back: count"));
  CHECK(file.load().or_empty().count == 1);
}

}  // namespace ibmedic

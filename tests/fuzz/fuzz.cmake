# One program holds every target. Any build links it with a driver that replays seeded mutations;
# the build of scripts/fuzz links it with libFuzzer too.

if(WIN32)
  return()
endif()

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.cpp)
list(FILTER fuzz_sources EXCLUDE REGEX "/(replay|libfuzzer)\\.cpp$")
add_library(fuzz_targets OBJECT ${fuzz_sources} tests/support/memory_host.cpp)
compile_together(fuzz_targets)
target_include_directories(fuzz_targets PUBLIC tests)
target_link_libraries(fuzz_targets PUBLIC cli with_fmt)

add_executable(fuzz_replay tests/fuzz/replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

if(IBMEDIC_SANITIZERS MATCHES fuzzer)
  # The project's own coverage is to guide the search, not that of the checks on it.
  target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(fuzz tests/fuzz/libfuzzer.cpp)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  leave_unoptimised(fuzz_targets)
  leave_unoptimised(fuzz_replay)
  # It is never built here, but clang-tidy needs its compile command.
  add_library(fuzz OBJECT EXCLUDE_FROM_ALL tests/fuzz/libfuzzer.cpp)
endif()
target_link_libraries(fuzz PRIVATE fuzz_targets)

# The helpers of scripts/bench.
foreach(name floor hour read_once)
  add_executable(bench_${name} EXCLUDE_FROM_ALL tests/bench/${name}.cpp)
endforeach()
target_link_libraries(bench_hour PRIVATE cli with_fmt)
add_custom_target(bench DEPENDS ibmedic bench_floor bench_hour bench_read_once)

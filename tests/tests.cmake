# The Catch2 tests mirror the source folders. The tests in Python run the built program.

function(link_plainly target)
  if(tests_link_plainly)
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF)
    target_link_options(${target} PRIVATE -fno-lto)
  endif()
endfunction()

# Optimising test code would double its build time.
function(leave_unoptimised target)
  target_compile_options(${target} PRIVATE -O0 -U_FORTIFY_SOURCE)
  link_plainly(${target})
endfunction()

if(WIN32)
  add_library(Catch2::Catch2 INTERFACE IMPORTED)
else()
  find_package(Catch2 2 QUIET)
endif()
if(TARGET Catch2::Catch2)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/*.cpp)
  list(FILTER test_sources EXCLUDE REGEX "/tests/(bench|fuzz|simulation|wine|host/${other_platform})/")
  if(WIN32)
    # The manual gives Linux's paths, and only Linux has a probe and reads CSV.
    list(FILTER test_sources EXCLUDE REGEX "/(manual|reference_test|cabling_test)\\.cpp$|/cli/probe/")
  endif()
  add_executable(unit_tests ${test_sources})
  target_include_directories(unit_tests PRIVATE tests)
  target_link_libraries(unit_tests PRIVATE cli with_fmt Catch2::Catch2)
  leave_unoptimised(unit_tests)
  target_compile_definitions(unit_tests PRIVATE CATCH_CONFIG_FAST_COMPILE
                             SOURCE_DIRECTORY="${PROJECT_SOURCE_DIR}")
  compile_together(unit_tests)
  # One unit for each layer's tests keeps every core busy, and their private names apart.
  foreach(source ${test_sources})
    string(REGEX REPLACE "^.*/tests/([a-z]+)/.*" "\\1" layer ${source})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${layer})
  endforeach()
  target_precompile_headers(unit_tests PRIVATE <catch2/catch.hpp>)
  set_source_files_properties(tests/support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  if(WIN32)
    include(tests/wine/wine.cmake)
    return()
  endif()
  include(Catch)
  catch_discover_tests(unit_tests)
else()
  message(STATUS "Catch2 2 is not installed, so the unit tests are skipped")
  add_test(NAME unit_tests COMMAND sh -c "echo Catch2 is not installed; exit 77")
  set_tests_properties(unit_tests PROPERTIES SKIP_RETURN_CODE 77)
endif()

# add_pytest(NAME SCRIPT BUILD_FOLDER) runs one file of tests on the program in that folder.
function(add_pytest name script folder)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/pytest tests/${script}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT IBMEDIC=${folder}/ibmedic SKIP_RETURN_CODE 77 TIMEOUT 3000)
endfunction()

file(GLOB plain_scripts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests
     tests/program/test_*.py tests/endurance/test_*.py tests/releases/test_*.py tests/fuzz/test_*.py)
foreach(script ${plain_scripts})
  add_pytest(${script} ${script} ${PROJECT_BINARY_DIR})
endforeach()

include(tests/simulation/simulation.cmake)
include(tests/rigs/rigs.cmake)
include(tests/bench/bench.cmake OPTIONAL)
include(tests/fuzz/fuzz.cmake OPTIONAL)

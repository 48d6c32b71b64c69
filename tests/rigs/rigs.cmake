# What `scripts/test --all` adds: the other builds, the rigs, and the plain tests under the
# sanitizers. All have the label `rig`, and one ctest schedules them, so that compilers use the
# time in which a rig waits. PROCESSORS is in thirds of a core, and a higher COST starts earlier.

# A build yields to the tests that run beside it, and starts first since others wait for it.
function(add_build name command)
  add_test(NAME build/${name} COMMAND nice bash -ec "${command}" WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(build/${name} PROPERTIES LABELS rig FIXTURES_SETUP ${name} COST 1000 TIMEOUT 3600
                       SKIP_RETURN_CODE 77)
endfunction()

add_build(sanitized "source scripts/lib.sh\nbuild sanitized")
add_build(portable "((EUID == 0)) && command -v micromamba || exit 77\nscripts/package deb tarball rpm image")
add_build(windows "command -v x86_64-w64-mingw32-g++-posix || exit 77\nscripts/package windows")

set(builds_of_infiniband portable)
set(builds_of_package_managers portable)
set(builds_of_packages portable)
set(builds_of_wine windows)

file(GLOB rigs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests tests/rigs/test_*.py)
foreach(rig ${rigs})
  string(REGEX REPLACE "rigs/test_(.*)\\.py" "\\1" subject ${rig})
  add_pytest(${rig} ${rig} ${PROJECT_BINARY_DIR})
  set_tests_properties(${rig} PROPERTIES LABELS rig COST 600 PROCESSORS 2 FIXTURES_REQUIRED "${builds_of_${subject}}")
  set_property(TEST ${rig} APPEND PROPERTY ENVIRONMENT IBMEDIC_PACKAGED=1)
endforeach()

set(sanitized ${PROJECT_SOURCE_DIR}/build-sanitized)
add_test(NAME sanitized/unit_tests COMMAND ${sanitized}/unit_tests)
add_test(NAME sanitized/simulation COMMAND ${sanitized}/simulation 100)
foreach(script ${plain_scripts})
  add_pytest(sanitized/${script} ${script} ${sanitized})
endforeach()
foreach(name unit_tests simulation ${plain_scripts})
  set_tests_properties(sanitized/${name} PROPERTIES LABELS rig COST 100 PROCESSORS 2 FIXTURES_REQUIRED sanitized)
  # Undefined behaviour is an illegal instruction in this build, and ASan then prints the stack.
  set_property(TEST sanitized/${name} APPEND PROPERTY ENVIRONMENT ASAN_OPTIONS=handle_sigill=1)
endforeach()

cmake_minimum_required(VERSION 3.20)
project(ibmedic VERSION 0.2.0 LANGUAGES CXX)

option(IBMEDIC_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(IBMEDIC_TESTS "Build the tests, where Catch2 is installed" ON)
option(IBMEDIC_UNIT_PER_FOLDER "Compile each folder as one unit, and not each layer" OFF)
set(IBMEDIC_SANITIZERS "" CACHE STRING "What to pass to -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Code is most of what stays resident, and a scrape waits on the kernel and on cache misses.
set(CMAKE_CXX_FLAGS_RELEASE "-Os -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections")
set(CMAKE_CXX_FLAGS_DEBUG "-g1 -D_GLIBCXX_ASSERTIONS")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# A layer needs only the headers of those below it, so make may compile them side by side.
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fstack-protector-strong)
add_link_options($<$<CONFIG:Release>:-Wl,--gc-sections>)
if(WIN32)
  set(other_platform linux)
else()
  set(other_platform windows)
  add_link_options(-Wl,--as-needed,-z,relro,-z,now)
  # Link-time optimisation saves a fifth of the code, and costs about a minute for each link.
  if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE)
  endif()
  # The objects then hold machine code too, so that the test programs can link without that minute.
  if(IBMEDIC_TESTS AND CMAKE_INTERPROCEDURAL_OPTIMIZATION_RELEASE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_compile_options($<$<CONFIG:Release>:-ffat-lto-objects>)
    set(tests_link_plainly ON)
  endif()
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 raises these inside std::string and std::variant, on code that is right.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds -Wno-stringop-overflow
                      -Wno-stringop-overread)
endif()
if(IBMEDIC_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(IBMEDIC_SANITIZERS)
  add_compile_options(-fsanitize=${IBMEDIC_SANITIZERS} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${IBMEDIC_SANITIZERS})
endif()

include(cmake/libraries.cmake)

# The files of a target are compiled as one, since most of the work on each would be the same headers
# and templates again. Their private names must therefore differ. Smaller units cost more in all,
# but less after an edit.
function(compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(group ${folder} NAME)
    if(NOT IBMEDIC_UNIT_PER_FOLDER)
      set(group all)
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# One library for each folder. It sees only its own headers and those of the layers that it
# names, so a wrong #include does not compile.
function(add_layer name)
  cmake_parse_arguments(layer "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$|/host/${other_platform}/")
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${view}/${name} SYMBOLIC)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${layer_USES} PRIVATE with_fmt ${layer_LIBRARIES})
  compile_together(${name})
endfunction()

# The first two include a large library that their neighbours should not wait for. The fuzz targets
# link their own version of the third. The last has Windows's headers define their GUIDs, which only
# one file may do.
set_source_files_properties(base/json.cpp cli/command_line.cpp host/net/http_request.cpp host/windows/devices.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# OpenSSL's headers and Windows's define some of the same names.
set_source_files_properties(host/net/http_exchange.cpp host/net/name_lookup.cpp host/net/tls_client.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# RapidJSON 1.1 adds to the null pointer of an empty buffer, which Clang's sanitizer takes for a fault.
if(IBMEDIC_SANITIZERS AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set_source_files_properties(base/stored_writer.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                              COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()

add_layer(base LIBRARIES with_json with_rapidjson)
add_layer(model USES base)
add_layer(host USES base
          LIBRARIES with_spdlog with_compression with_system with_llhttp with_openssl Threads::Threads ${CMAKE_DL_LIBS})
add_layer(collectors USES model host LIBRARIES with_pugixml)
add_layer(health USES model)
add_layer(healing USES model host health)
add_layer(cluster USES model host healing)
add_layer(agent USES collectors health healing cluster LIBRARIES with_yaml)
add_layer(exporter USES agent LIBRARIES with_prometheus with_civetweb with_openssl)
add_layer(cli USES agent exporter LIBRARIES with_cli11)

# The page's style and script are built in.
file(READ exporter/page/page.css page_style)
file(READ exporter/page/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS exporter/page/page.css exporter/page/page.js)
configure_file(exporter/page/assets.cpp.in page_assets.cpp @ONLY)
target_sources(exporter PRIVATE ${PROJECT_BINARY_DIR}/page_assets.cpp)

# A tarball has no revision, even when it was unpacked inside another repository.
set(revision unknown)
if(EXISTS ${PROJECT_SOURCE_DIR}/.git)
  execute_process(COMMAND git rev-parse --short=12 HEAD WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                  OUTPUT_VARIABLE head OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(head)
    set(revision ${head})
  endif()
endif()
set_source_files_properties(agent/build_info.cpp PROPERTIES COMPILE_DEFINITIONS
  "IBMEDIC_VERSION=\"${PROJECT_VERSION}\";IBMEDIC_REVISION=\"${revision}\"")

add_executable(ibmedic cli/main.cpp ${resources})
target_link_libraries(ibmedic PRIVATE cli)

if(WIN32)
  include(cmake/zip.cmake)
else()
  # The program finds its hooks beside itself, or beside its bin/.
  file(GLOB_RECURSE hooks CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/healing/hooks healing/hooks/*)
  foreach(hook ${hooks})
    configure_file(healing/hooks/${hook} libexec/ibmedic/${hook} COPYONLY)
  endforeach()
  include(cmake/install.cmake)
endif()

if(IBMEDIC_TESTS)
  enable_testing()
  include(tests/tests.cmake)
endif()

# The libraries, as the targets that CMakeLists.txt links.

set(IBMEDIC_SOURCES ${PROJECT_SOURCE_DIR}/.cache/sources CACHE PATH
    "Where scripts/fetch-sources has unpacked Debian's source packages")
option(IBMEDIC_PORTABLE "Need nothing of the system but its C library; see scripts/package" OFF)

find_package(Threads REQUIRED)

# Builds a library from its source package, without this project's warnings.
function(add_foreign name)
  cmake_parse_arguments(foreign "" "" "SOURCES;INCLUDES" ${ARGN})
  list(TRANSFORM foreign_SOURCES PREPEND ${IBMEDIC_SOURCES}/)
  list(TRANSFORM foreign_INCLUDES PREPEND ${IBMEDIC_SOURCES}/)
  file(GLOB sources ${foreign_SOURCES})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} SYSTEM PUBLIC ${foreign_INCLUDES})
  target_compile_options(${name} PRIVATE -w -fno-sanitize=undefined)
endfunction()

function(add_alias name)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${ARGN})
endfunction()

if(WIN32)
  include(cmake/windows.cmake)
elseif(IBMEDIC_PORTABLE)
  include(cmake/portable.cmake)
else()
  find_package(PkgConfig REQUIRED)
  foreach(package CLI11 fmt nlohmann_json OpenSSL pugixml spdlog yaml-cpp)
    find_package(${package} REQUIRED)
  endforeach()
  pkg_check_modules(compression REQUIRED IMPORTED_TARGET libdeflate liblzma libzstd)
  pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libcrypt)
  pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
  pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  # Only the headers of rdma-core are needed. A driver install removes its libraries, so the program
  # loads them at run time.
  find_path(UMAD_INCLUDE_DIR infiniband/umad.h REQUIRED)
  find_path(VERBS_INCLUDE_DIR infiniband/verbs.h REQUIRED)
  find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodings.h REQUIRED)
  find_library(CSV_LIBRARY csv REQUIRED)
  include_directories(SYSTEM ${UMAD_INCLUDE_DIR} ${VERBS_INCLUDE_DIR})

  add_alias(with_cli11 CLI11::CLI11)
  add_alias(with_compression PkgConfig::compression)
  add_alias(with_fmt fmt::fmt)
  add_alias(with_json nlohmann_json::nlohmann_json)
  add_alias(with_openssl OpenSSL::SSL)
  add_alias(with_prometheus PkgConfig::prometheus)
  add_alias(with_pugixml pugixml::pugixml)
  add_alias(with_rapidjson)
  target_include_directories(with_rapidjson SYSTEM INTERFACE ${RAPIDJSON_INCLUDE_DIR})
  add_alias(with_spdlog spdlog::spdlog_header_only)
  add_alias(with_system PkgConfig::crypt PkgConfig::mnl ${CSV_LIBRARY})
  add_alias(with_yaml yaml-cpp)
endif()

# Debian 12 has llhttp only as C source, in node-llhttp. Newer systems have it as a library.
if(EXISTS /usr/share/llhttp/llhttp.c)
  enable_language(C)
  file(GLOB llhttp_sources /usr/share/llhttp/*.c)
  add_library(with_llhttp STATIC ${llhttp_sources})
  target_include_directories(with_llhttp SYSTEM PUBLIC /usr/share/include/llhttp)
  target_compile_options(with_llhttp PRIVATE -w -Os -fno-sanitize=undefined)
else()
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(llhttp REQUIRED IMPORTED_TARGET libllhttp)
  add_alias(with_llhttp PkgConfig::llhttp)
endif()

# Debian 12's binary of CivetWeb crashes on TLS and has no IPv6.
if(EXISTS ${IBMEDIC_SOURCES}/civetweb)
  enable_language(C)
  if(WIN32)
    add_foreign(with_civetweb SOURCES civetweb/src/civetweb.c INCLUDES civetweb/include)
    # This queue gives a request to the first idle thread. The default one uses each thread in turn,
    # and all their stacks and malloc caches then stay resident, which takes 2 MB more.
    target_compile_definitions(with_civetweb PRIVATE ALTERNATIVE_QUEUE)
  else()
    add_library(with_civetweb STATIC exporter/http/civetweb_sockets.c)
    target_include_directories(with_civetweb SYSTEM PUBLIC ${IBMEDIC_SOURCES}/civetweb/include
                               PRIVATE ${IBMEDIC_SOURCES}/civetweb/src)
    target_compile_options(with_civetweb PRIVATE -w -fno-sanitize=undefined)
    target_compile_definitions(with_civetweb INTERFACE IBMEDIC_CIVETWEB_SOCKETS)
    # Without this, CivetWeb's threads would share the one result of gmtime().
    target_compile_definitions(with_civetweb PRIVATE REENTRANT_TIME)
  endif()
  target_compile_definitions(with_civetweb PRIVATE OPENSSL_API_3_0 NO_SSL_DL USE_IPV6 NO_CGI NO_FILES NDEBUG
                             USE_STACK_SIZE=1048576)
  target_compile_options(with_civetweb PRIVATE -Os -fno-sanitize=thread)
  target_link_libraries(with_civetweb PRIVATE with_openssl Threads::Threads)
else()
  message(STATUS "Using the system's CivetWeb. For TLS and IPv6 on Debian 12, run scripts/fetch-sources first.")
  # CivetWeb's own CMake package fails unless its stand-alone server is installed too, so the files
  # are looked up directly.
  find_path(CIVETWEB_INCLUDE_DIR civetweb.h REQUIRED)
  find_library(CIVETWEB_LIBRARY civetweb REQUIRED)
  add_alias(with_civetweb ${CIVETWEB_LIBRARY})
  target_include_directories(with_civetweb SYSTEM INTERFACE ${CIVETWEB_INCLUDE_DIR})
endif()

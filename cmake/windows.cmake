# The build with MinGW-w64 on Debian. It makes one executable that needs only Windows's own
# libraries.
set(needed civetweb fmtlib libdeflate openssl prometheus-cpp pugixml yaml-cpp)
execute_process(COMMAND ${CMAKE_COMMAND} -E env IBMEDIC_CACHE=${IBMEDIC_SOURCES}/.. ${PROJECT_SOURCE_DIR}/scripts/fetch-sources
                        ${needed} COMMAND_ERROR_IS_FATAL ANY)

# Only these libraries' headers are linked into the build, because the rest of /usr/include is for
# Linux.
set(headers ${PROJECT_BINARY_DIR}/headers)
file(MAKE_DIRECTORY ${headers})
foreach(library catch2 CLI nlohmann prometheus rapidjson spdlog)
  file(CREATE_LINK /usr/include/${library} ${headers}/${library} SYMBOLIC)
endforeach()
include_directories(SYSTEM ${headers})
add_compile_definitions(_WIN32_WINNT=0x0A00 PROMETHEUS_CPP_CORE_STATIC_DEFINE YAML_CPP_STATIC_DEFINE)
add_link_options(-static -s -Wl,--dynamicbase,--nxcompat,--high-entropy-va)
link_libraries(ssp)

include(cmake/from_source.cmake)
install_notices(licenses mingw-w64-common gcc-mingw-w64-base)
add_alias(with_system advapi32 iphlpapi pdh psapi setupapi shell32 userenv ws2_32)

include(ExternalProject)
set(openssl ${PROJECT_BINARY_DIR}/openssl)
set(unused aria bf blake2 camellia cast cmac cmp cms comp ct des dgram dsa dso dtls ec2m engine idea legacy md4 module ocb
           ocsp psk rc2 rc4 rmd160 scrypt seed shared siphash siv sm2 sm3 sm4 srp srtp tests ts ui-console whirlpool)
list(TRANSFORM unused PREPEND no-)
# no-autoload-config keeps OpenSSL from reading an openssl.cnf in a folder that any user can make.
ExternalProject_Add(openssl SOURCE_DIR ${IBMEDIC_SOURCES}/openssl BINARY_DIR ${openssl}
  CONFIGURE_COMMAND perl <SOURCE_DIR>/Configure mingw64 --cross-compile-prefix=x86_64-w64-mingw32- CC=gcc-posix CFLAGS=-O1
                    no-autoload-config ${unused}
  BUILD_COMMAND make --silent -j2 build_libs INSTALL_COMMAND ""
  BUILD_BYPRODUCTS ${openssl}/libssl.a ${openssl}/libcrypto.a LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)
add_alias(with_openssl ${openssl}/libssl.a ${openssl}/libcrypto.a crypt32 ws2_32)
target_include_directories(with_openssl SYSTEM INTERFACE ${openssl}/include ${IBMEDIC_SOURCES}/openssl/include)
add_dependencies(with_openssl openssl)

# The event log finds the text of a message in the program's own resources.
enable_language(RC)
add_custom_command(OUTPUT events.rc DEPENDS host/windows/events.mc
                   COMMAND x86_64-w64-mingw32-windmc ${PROJECT_SOURCE_DIR}/host/windows/events.mc)
set(resources ${PROJECT_BINARY_DIR}/events.rc)

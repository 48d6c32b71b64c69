# For a compiler with an old glibc as its sysroot, and static OpenSSL, zstd and liblzma in
# IBMEDIC_TOOLCHAIN. The C++ libraries are built from source, and those that are only headers come
# from this system, after the sysroot's own.
enable_language(C)
add_compile_options(-idirafter /usr/include)
include_directories(SYSTEM ${IBMEDIC_TOOLCHAIN}/include)
add_link_options(-static-libstdc++ -static-libgcc -s)
set(static ${IBMEDIC_TOOLCHAIN}/lib)

add_foreign(with_fmt SOURCES fmtlib/src/format.cc INCLUDES fmtlib/include)
add_foreign(with_pugixml SOURCES pugixml/src/pugixml.cpp INCLUDES pugixml/src)
add_foreign(with_yaml SOURCES yaml-cpp/src/*.cpp INCLUDES yaml-cpp/include)
add_foreign(with_prometheus SOURCES prometheus-cpp/core/src/*serializer.cc)
add_foreign(with_compression SOURCES libdeflate/lib/*.c libdeflate/lib/*/*.c INCLUDES libdeflate)
target_link_libraries(with_compression INTERFACE ${static}/liblzma.a ${static}/libzstd.a)
add_alias(with_openssl ${static}/libssl.a ${static}/libcrypto.a ${CMAKE_DL_LIBS} Threads::Threads)
add_alias(with_cli11)
add_alias(with_json)
add_alias(with_spdlog with_fmt)
target_compile_definitions(with_spdlog INTERFACE SPDLOG_FMT_EXTERNAL)

# These two are under the LGPL, and travel as libraries of their own.
file(REAL_PATH /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libmnl.so.0 mnl)
file(REAL_PATH ${static}/libcrypt.so.2 crypt)
configure_file(${mnl} bundled/libmnl.so.0 COPYONLY)
configure_file(${crypt} bundled/libcrypt.so.2 COPYONLY)
add_alias(with_mnl ${PROJECT_BINARY_DIR}/bundled/libmnl.so.0)
add_alias(with_crypt ${PROJECT_BINARY_DIR}/bundled/libcrypt.so.2)
install(DIRECTORY ${PROJECT_BINARY_DIR}/bundled/ DESTINATION lib/ibmedic)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/ibmedic)

foreach(package libcivetweb-dev libcli11-dev libcrypt-dev libdeflate-dev libfmt-dev liblzma-dev libmnl-dev
                libpugixml-dev libspdlog-dev libssl-dev libyaml-cpp-dev libzstd-dev nlohmann-json3-dev prometheus-cpp-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION share/doc/ibmedic/licenses RENAME ${package} OPTIONAL)
endforeach()

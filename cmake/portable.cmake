# The portable build. IBMEDIC_TOOLCHAIN holds a compiler with an old glibc as its sysroot, and
# static builds of OpenSSL, zstd and liblzma. The C++ libraries are built from source. Those that
# are only headers come from this system's /usr/include, which is searched after the sysroot.
add_compile_options(-idirafter /usr/include)
include_directories(SYSTEM ${IBMEDIC_TOOLCHAIN}/include)
add_link_options(-static-libstdc++ -static-libgcc -s)
set(static ${IBMEDIC_TOOLCHAIN}/lib)

include(cmake/from_source.cmake)
target_link_libraries(with_compression INTERFACE ${static}/liblzma.a ${static}/libzstd.a)
add_alias(with_openssl ${static}/libssl.a ${static}/libcrypto.a ${CMAKE_DL_LIBS} Threads::Threads)

# These three are under the LGPL, so they are shipped as shared libraries and not linked in.
file(REAL_PATH /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libcsv.so.3 csv)
file(REAL_PATH /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/libmnl.so.0 mnl)
file(REAL_PATH ${static}/libcrypt.so.2 crypt)
configure_file(${csv} bundled/libcsv.so.3 COPYONLY)
configure_file(${mnl} bundled/libmnl.so.0 COPYONLY)
configure_file(${crypt} bundled/libcrypt.so.2 COPYONLY)
set(bundled ${PROJECT_BINARY_DIR}/bundled)
add_alias(with_system ${bundled}/libcsv.so.3 ${bundled}/libmnl.so.0 ${bundled}/libcrypt.so.2)
install(DIRECTORY ${PROJECT_BINARY_DIR}/bundled/ DESTINATION lib/ibmedic)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib/ibmedic)

install_notices(share/doc/ibmedic/licenses libcrypt-dev libcsv-dev liblzma-dev libmnl-dev libzstd-dev)

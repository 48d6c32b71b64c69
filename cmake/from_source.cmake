# The libraries that the portable and the Windows build compile from source, or use as headers only.
enable_language(C)
add_foreign(with_fmt SOURCES fmtlib/src/format.cc INCLUDES fmtlib/include)
add_foreign(with_pugixml SOURCES pugixml/src/pugixml.cpp INCLUDES pugixml/src)
add_foreign(with_yaml SOURCES yaml-cpp/src/*.cpp INCLUDES yaml-cpp/include)
add_foreign(with_prometheus SOURCES prometheus-cpp/core/src/*serializer.cc)
add_foreign(with_compression SOURCES libdeflate/lib/*.c libdeflate/lib/*/*.c INCLUDES libdeflate)
add_alias(with_cli11)
add_alias(with_json)
add_alias(with_rapidjson)
add_alias(with_spdlog with_fmt)
target_compile_definitions(with_spdlog INTERFACE SPDLOG_FMT_EXTERNAL)

# install_notices(FOLDER PACKAGE...) installs the licences of those libraries, and of the named
# packages, into FOLDER.
function(install_notices folder)
  foreach(package libcivetweb-dev libcli11-dev libdeflate-dev libfmt-dev libpugixml-dev libspdlog-dev libssl-dev
                  libyaml-cpp-dev nlohmann-json3-dev node-llhttp prometheus-cpp-dev rapidjson-dev ${ARGN})
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${folder} RENAME ${package} OPTIONAL)
  endforeach()
endfunction()

# What tests/rigs/test_wine.py runs beside the program.
add_executable(stand_in tests/wine/stand_in.cpp)
add_library(stand_in_pdh MODULE tests/wine/pdh.cpp)
set_target_properties(stand_in_pdh PROPERTIES PREFIX "" OUTPUT_NAME pdh)

# With no inlining, a layer's tests have more sections than a Windows object file can hold.
target_compile_options(unit_tests PRIVATE -O1)

# The simulation of healing in a cluster. scripts/endurance runs its long form.
file(GLOB simulation_sources CONFIGURE_DEPENDS tests/simulation/*.cpp)
add_executable(simulation ${simulation_sources})
target_include_directories(simulation PRIVATE tests)
target_link_libraries(simulation PRIVATE agent with_fmt)
link_plainly(simulation)
compile_together(simulation)
add_test(NAME simulation COMMAND simulation 5000)

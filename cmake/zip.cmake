# What the zip for Windows holds.
install(TARGETS ibmedic DESTINATION .)
install(FILES deploy/windows/install.ps1 deploy/windows/config.yaml LICENSE DESTINATION .)
install(DIRECTORY alerts dashboards docs DESTINATION . PATTERN source EXCLUDE)
set(CPACK_PACKAGE_FILE_NAME ibmedic-${PROJECT_VERSION}-windows-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)

# What `cmake --install` and the packages hold.

install(TARGETS ibmedic DESTINATION bin)
install(DIRECTORY healing/hooks/ DESTINATION libexec/ibmedic
        FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(PROGRAMS deploy/slurm/health-check deploy/slurm/prolog DESTINATION libexec/ibmedic/slurm)
install(FILES deploy/ibmedic.8 DESTINATION share/man/man8)
install(FILES deploy/ibmedic.bash RENAME ibmedic DESTINATION share/bash-completion/completions)
install(DIRECTORY alerts dashboards DESTINATION share/ibmedic PATTERN source EXCLUDE)
install(FILES deploy/config.yaml deploy/slurm/ibmedic.nhc deploy/node-problem-detector.json DESTINATION share/ibmedic/examples)
install(FILES deploy/config.schema.json DESTINATION share/ibmedic)
install(DIRECTORY docs/ DESTINATION share/doc/ibmedic)
install(FILES LICENSE DESTINATION share/doc/ibmedic)
# The units give no path to the program, so systemd looks for it in /usr/local/bin and /usr/bin.
install(FILES deploy/systemd/ibmedic.service deploy/systemd/ibmedic-wait.service deploy/systemd/ibmedic-sweep.service
              deploy/systemd/ibmedic-sweep.timer DESTINATION lib/systemd/system)

set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "InfiniBand exporter, diagnosis and driver repair")
set(CPACK_PACKAGE_DESCRIPTION "Serves a node's InfiniBand to Prometheus, says what is wrong, and repairs driver drift.")
set(CPACK_PACKAGE_CONTACT "The ibmedic project")
set(CPACK_PACKAGE_VENDOR "The ibmedic project")
set(CPACK_PACKAGE_FILE_NAME ibmedic-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Both packages hold the portable build. Neither depends on one of rdma-core.
# The vendor's installer removes those, and would remove ibmedic with them in the middle of a repair.
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/package/postinst ${PROJECT_SOURCE_DIR}/deploy/package/prerm)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_AUTOREQPROV OFF)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28, bash")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/package/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${PROJECT_SOURCE_DIR}/deploy/package/prerm)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define __os_install_post %{nil}")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/systemd /usr/lib/systemd/system /usr/share/man /usr/share/man/man8
    /usr/share/bash-completion /usr/share/bash-completion/completions /usr/libexec)
include(CPack)

# `cmake --install`, and the Debian package that `cpack` makes of the same files.
include(GNUInstallDirs)
set(packaging ${CMAKE_CURRENT_LIST_DIR})

install(TARGETS herdless)
install(FILES ${packaging}/herdless.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/config/ DESTINATION ${CMAKE_INSTALL_DATADIR}/herdless PATTERN packaging EXCLUDE)
install(FILES ${packaging}/alerts.yml ${packaging}/kubernetes.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/herdless)
install(PROGRAMS ${packaging}/certbot-hook DESTINATION ${CMAKE_INSTALL_DATADIR}/herdless)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(FILES ${packaging}/herdless.service DESTINATION lib/systemd/system)
# The prefix is known only now. Under /usr the files go in /etc, and one that is there already is kept.
install(CODE "
  set(etc \"\${CMAKE_INSTALL_PREFIX}/etc\")
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
    set(etc /etc)
  endif()
  if(NOT EXISTS \"\$ENV{DESTDIR}\${etc}/herdless/herdless.yaml\")
    file(INSTALL \"${packaging}/herdless.yaml\" DESTINATION \"\${etc}/herdless\")
  endif()
  if(NOT EXISTS \"\$ENV{DESTDIR}\${etc}/logrotate.d/herdless\")
    file(INSTALL \"${packaging}/logrotate\" DESTINATION \"\${etc}/logrotate.d\" RENAME herdless TYPE FILE)
  endif()")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The herdless maintainers")
set(CPACK_PACKAGE_DIRECTORY ${CMAKE_BINARY_DIR})
set(CPACK_STRIP_FILES ON)
# A real DESTDIR, which is what lets the configuration go outside the prefix.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION web)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS procps)  # the unit reloads with kill, and postinst uses pgrep
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, logrotate")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${packaging}/conffiles ${packaging}/postinst ${packaging}/prerm)
include(CPack)

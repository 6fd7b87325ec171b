set(data ${CMAKE_INSTALL_DATADIR})

# Fills in @BINDIR@, @SBINDIR@, @DATADIR@ and @VERSION@ while installing, since
# `cmake --install --prefix` can still change the prefix then. More arguments go to install().
function(install_filled template folder name)
  install(FILES ${template} DESTINATION ${folder} RENAME ${name} ${ARGN})
  install(CODE "
    set(VERSION ${PROJECT_VERSION})
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}/\" ABSOLUTE)
    get_filename_component(BINDIR \"${CMAKE_INSTALL_BINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    get_filename_component(SBINDIR \"${CMAKE_INSTALL_SBINDIR}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    get_filename_component(DATADIR \"${data}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    get_filename_component(path \"${folder}/${name}\" ABSOLUTE BASE_DIR \"\${prefix}\")
    configure_file(\"\$ENV{DESTDIR}\${path}\" \"\$ENV{DESTDIR}\${path}\" @ONLY)")
endfunction()

# systemd looks in lib/, whatever the system calls its folder of libraries.
install_filled(systemd/iolens.service.in lib/systemd/system iolens.service)
install_filled(systemd/iolens-record.service.in lib/systemd/system iolens-record.service)
install_filled(systemd/record-service ${data}/iolens record-service PERMISSIONS OWNER_READ
               OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
install(FILES systemd/iolens.socket DESTINATION lib/systemd/system)
install(FILES systemd/iolens.sysusers DESTINATION lib/sysusers.d RENAME iolens.conf)

set(pages iolens.1 iolens-archive.1 iolens.conf.5 iolensd.8)
foreach(front_end top web)
  if(TARGET iolens-${front_end})
    list(APPEND pages iolens-${front_end}.1)
  endif()
endforeach()
foreach(page ${pages})
  string(REGEX MATCH "[0-9]$" section ${page})
  install_filled(man/${page} ${CMAKE_INSTALL_MANDIR}/man${section} ${page})
endforeach()

set(IOLENS_ZSH_DIR ${data}/zsh/site-functions CACHE STRING "Where zsh finds completions")
install(PROGRAMS completion/candidates DESTINATION ${data}/iolens)
foreach(program iolens iolensd)
  install_filled(completion/iolens.bash ${data}/bash-completion/completions ${program})
  install_filled(completion/iolens.fish ${data}/fish/vendor_completions.d ${program}.fish)
endforeach()
install_filled(completion/iolens.zsh ${IOLENS_ZSH_DIR} _iolens)

install(FILES prometheus/alerts.yml prometheus/grafana-dashboard.json DESTINATION ${data}/iolens)
install(FILES container/daemonset.yaml DESTINATION ${data}/iolens)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/proto/schema DESTINATION ${data}/iolens)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}
        PATTERN *.sh PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                 WORLD_READ WORLD_EXECUTE)
install(FILES iolens.conf DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

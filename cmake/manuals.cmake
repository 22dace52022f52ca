# Man pages and completions, which the programs print, and the pages of the manual.
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/manuals)
set(styles man bash zsh fish)
set(folders ${CMAKE_INSTALL_MANDIR}/man1 ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
            ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions
            ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
foreach(program into intod)
  set(files ${program}.1 ${program} _${program} ${program}.fish)
  foreach(file style folder IN ZIP_LISTS files styles folders)
    set(made ${CMAKE_BINARY_DIR}/manuals/${file})
    add_custom_command(OUTPUT ${made} COMMAND ${program} --manual ${style} > ${made}
                       DEPENDS ${program})
    list(APPEND manuals ${made})
    install(FILES ${made} DESTINATION ${folder})
  endforeach()
endforeach()
add_custom_target(all_manuals ALL DEPENDS ${manuals})
install(FILES README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

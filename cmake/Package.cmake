# The installed package, which may be moved: `find_package(kiln)` gives `kiln::kiln`, and pkg-config knows `kiln`.

include(CMakePackageConfigHelpers)

get_target_property(modules kiln INTERFACE_HEADER_SETS)
list(TRANSFORM modules PREPEND "FILE_SET;")
install(TARGETS kiln EXPORT kiln LIBRARY DESTINATION lib ${modules})
install(EXPORT kiln NAMESPACE kiln:: FILE kiln-config.cmake DESTINATION lib/cmake/kiln)
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/kiln-config-version.cmake DESTINATION lib/cmake/kiln)

configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kiln.pc DESTINATION lib/pkgconfig)

# The native package: the header, libmemkind-hip.so and the guard. What it installs can be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

add_library(memkind-shared SHARED "${source}/header/shared.c")
add_library(memkind::shared ALIAS memkind-shared)
target_link_libraries(memkind-shared PUBLIC memkind::hip)
target_compile_definitions(memkind-shared INTERFACE MEMKIND_SHARED)
set_target_properties(
    memkind-shared PROPERTIES
    OUTPUT_NAME memkind-hip
    EXPORT_NAME shared
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
)

# The header has a folder of its own, since the memkind allocator installs a memkind.h too.
set(header_folder "${CMAKE_INSTALL_INCLUDEDIR}/memkind-hip")
install(FILES "${source}/include/memkind.h" DESTINATION "${header_folder}")
set_target_properties(memkind-header PROPERTIES EXPORT_NAME hip)
install(TARGETS memkind-header memkind-shared EXPORT memkind-hip INCLUDES DESTINATION "${header_folder}")

file(RELATIVE_PATH library_folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
target_compile_definitions(memkind-guard PRIVATE LIBRARY_FOLDER="${library_folder}")
install(TARGETS memkind-guard memkind-guard-library LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}")

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/memkind-hip")
install(EXPORT memkind-hip NAMESPACE memkind:: FILE memkind-hipConfig.cmake DESTINATION "${package_folder}")
write_basic_package_version_file(memkind-hipConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/memkind-hipConfigVersion.cmake" DESTINATION "${package_folder}")

file(RELATIVE_PATH to_headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(memkind-hip.pc.in memkind-hip.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/memkind-hip.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

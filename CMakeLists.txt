# The whole build. CMake alone gives the native package, which needs only a C compiler.
# pip runs this file through scikit-build-core, and gets the Python package.
cmake_minimum_required(VERSION 3.20...4.1)

file(STRINGS memkind/__init__.py version_line REGEX "^__version__")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(
    memkind-hip
    VERSION ${version}
    DESCRIPTION "HIP's memory copies and fills, right on every ROCm release"
    LANGUAGES C
)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS memkind/__init__.py)

set(source "${PROJECT_SOURCE_DIR}/memkind")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
add_compile_options(-O2 -fwrapv)

add_library(memkind-header INTERFACE)
add_library(memkind::hip ALIAS memkind-header)
target_include_directories(memkind-header INTERFACE "$<BUILD_INTERFACE:${source}/include>")
target_link_libraries(memkind-header INTERFACE ${CMAKE_DL_LIBS})

# It is C, since preloading libstdc++ would change which one a program gets.
add_library(memkind-guard-library MODULE memkind/guard/native/preload.c)
set_target_properties(memkind-guard-library PROPERTIES OUTPUT_NAME memkind-guard)
target_compile_definitions(memkind-guard-library PRIVATE _GNU_SOURCE)
target_link_libraries(memkind-guard-library PRIVATE memkind::hip -pthread)

add_executable(memkind-guard memkind/guard/native/launcher.c)
target_compile_definitions(memkind-guard PRIVATE _GNU_SOURCE)
add_dependencies(memkind-guard memkind-guard-library)

# A project that adds this one may itself be built by scikit-build-core.
if(SKBUILD AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    add_subdirectory(cmake/python)
else()
    add_subdirectory(cmake/native)
endif()

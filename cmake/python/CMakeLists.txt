# The compiled parts of the Python package.
enable_language(CXX)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# An editable install puts them beside their sources, so that the source folder is the whole package.
if(SKBUILD_STATE STREQUAL "editable")
    set(package "${source}")
    file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/memkind.pth" "${PROJECT_SOURCE_DIR}\n")
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/memkind.pth" DESTINATION .)
else()
    set(package memkind)
endif()

set(directives language_level=3,infer_types=True,auto_pickle=False,autotestdict=False)
if(Python_VERSION VERSION_GREATER_EQUAL 3.14) # before it, entering a critical section again suspends it
    string(APPEND directives ,freethreading_compatible=True)
endif()
file(GLOB interfaces CONFIGURE_DEPENDS "${source}/_core/*/*.pxd")
foreach(module _core/execution _core/planning _core/operands _core/runtimes _core/api compat/_arrays)
    cmake_path(GET module FILENAME step)
    set(folder "${source}/${module}")
    set(generated "${CMAKE_CURRENT_BINARY_DIR}/${step}.c")
    file(GLOB parts CONFIGURE_DEPENDS "${folder}/*.pxi")
    add_custom_command(
        OUTPUT "${generated}"
        COMMAND Python::Interpreter -m cython -X ${directives} -o "${generated}" "${folder}/__init__.pyx"
        DEPENDS "${folder}/__init__.pyx" ${parts} ${interfaces}
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
        VERBATIM
    )
    Python_add_library(${step} MODULE "${generated}")
    set_target_properties(
        ${step} PROPERTIES OUTPUT_NAME __init__ SUFFIX ".${SKBUILD_SOABI}.so" LIBRARY_OUTPUT_DIRECTORY ${step}
    )
    target_include_directories(${step} PRIVATE "${source}/_core/kernels")
    target_compile_options(${step} PRIVATE -fno-plt)
    target_link_libraries(${step} PRIVATE memkind::hip -pthread)
    install(TARGETS ${step} DESTINATION "${package}/${module}")
endforeach()
target_compile_options(execution PRIVATE -O3 -funroll-loops) # for the loops that pack rows

# The emulator loads this in place of ROCm's HSA runtime.
set(exports "${source}/emulator/agent/exports.map")
add_library(memkind-agent MODULE "${source}/emulator/agent/agent.cpp")
set_target_properties(
    memkind-agent PROPERTIES CXX_STANDARD 17 CXX_VISIBILITY_PRESET hidden LINK_DEPENDS "${exports}"
)
target_compile_options(memkind-agent PRIVATE -O1 -pthread)
target_link_options(memkind-agent PRIVATE LINKER:-soname,libhsa-runtime64.so.1)
target_link_options(memkind-agent PRIVATE "LINKER:--version-script=${exports}")
target_link_libraries(memkind-agent PRIVATE ${CMAKE_DL_LIBS} -pthread)
install(TARGETS memkind-agent DESTINATION "${package}/emulator")

add_library(memkind-exports MODULE "${source}/guard/native/exports.c")
target_compile_definitions(memkind-exports PRIVATE _GNU_SOURCE)
target_link_libraries(memkind-exports PRIVATE memkind::hip)
install(TARGETS memkind-exports memkind-guard memkind-guard-library DESTINATION "${package}/guard")

# The command has its own copy of the library, since the way from pip's scripts to the packages varies.
target_compile_definitions(memkind-guard PRIVATE LIBRARY_FOLDER="../libexec/memkind")
install(TARGETS memkind-guard DESTINATION "${SKBUILD_SCRIPTS_DIR}")
install(TARGETS memkind-guard-library DESTINATION "${SKBUILD_DATA_DIR}/libexec/memkind")

# Asks the Python catalogue, from the source tree, what this build holds. Sets CKREG_DTYPES.

set(python_path "${PROJECT_SOURCE_DIR}")
foreach(backend IN LISTS CKREG_ENABLED)
  string(APPEND python_path ":${PROJECT_SOURCE_DIR}/plugins/${backend}")
endforeach()
# pip's isolated build environment is itself found through PYTHONPATH.
if(NOT "$ENV{PYTHONPATH}" STREQUAL "")
  string(APPEND python_path ":$ENV{PYTHONPATH}")
endif()

set(staging "${PROJECT_BINARY_DIR}/ckreg")
set(build_step ${CMAKE_COMMAND} -E env --unset=CKREG_DISABLE "PYTHONPATH=${python_path}"
    ${Python_EXECUTABLE} -B -P -m ckreg.build_steps "${staging}")

execute_process(
  COMMAND ${build_step} configure "--enabled=${CKREG_ENABLED}" "--disabled=${CKREG_DISABLED}"
          "--targets=${GPU_TARGETS}" "--dtypes=${DTYPES}" "--ops=${CKREG_PREBUILD_OPS}"
          "--fp8=${CK_USE_FP8_ON_UNSUPPORTED_ARCH}"
  OUTPUT_VARIABLE CKREG_DTYPES OUTPUT_STRIP_TRAILING_WHITESPACE
  ERROR_VARIABLE complaint RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "${complaint}")
endif()

add_custom_target(kernels ALL COMMAND ${build_step} compile VERBATIM
                  COMMENT "Compiling GPU kernels")
install(FILES "${staging}/_built.py" DESTINATION ckreg)
install(DIRECTORY "${staging}/prebuilt" DESTINATION ckreg)

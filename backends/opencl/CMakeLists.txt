option(DEVBROKER_OPENCL "Build the opencl driver if the OpenCL ICD loader is installed" ON)
if(NOT DEVBROKER_OPENCL)
  message(STATUS "Leaving out the opencl driver: DEVBROKER_OPENCL is OFF")
  return()
endif()
find_package(OpenCL 1.2 QUIET)
if(NOT OpenCL_FOUND)
  message(STATUS "Leaving out the opencl driver: found no OpenCL headers and ICD loader "
    "(install ocl-icd-opencl-dev)")
  return()
endif()
message(STATUS "Building the opencl driver")

# It takes the machine's cores and memory limit from the native_cpu back end, so that both tell the
# same of them.
devbroker_library(opencl
  SOURCES census.cc context.cc describe.cc device.cc domain.cc driver.cc environment.cc errors.cc
    kernels.cc priming.cc properties.cc queue.cc split.cc stopwatch.cc stream.cc vendors.cc
  DEPS devbroker::cl_kernels devbroker::gpu devbroker::hal OpenCL::OpenCL
  PRIVATE_DEPS devbroker::cpu)
target_compile_definitions(devbroker_opencl PUBLIC CL_TARGET_OPENCL_VERSION=120)

include(EmbedFile)
set(terminated ${CMAKE_CURRENT_BINARY_DIR}/kernels_with_null.cl)
add_custom_command(OUTPUT ${terminated}
  COMMAND sh -c [[cat "$0" > "$1" && printf '\0' >> "$1"]]
    ${DEVBROKER_CL_KERNELS_SOURCE} ${terminated}
  DEPENDS ${DEVBROKER_CL_KERNELS_SOURCE}
  VERBATIM)
devbroker_embed_file(devbroker_opencl kKernelsSource ${terminated})

devbroker_driver(opencl devbroker::opencl)

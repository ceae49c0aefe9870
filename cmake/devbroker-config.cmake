# Defines devbroker::client. It is a static library, so its users link what it was built with.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl)
find_dependency(Protobuf)
find_dependency(PkgConfig)
pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
if(NOT GRPC_FOUND)
  set(devbroker_FOUND FALSE)
  set(devbroker_NOT_FOUND_MESSAGE "devbroker needs gRPC (libgrpc++-dev), which was not found")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/devbroker-targets.cmake)

# Installs the client library, for find_package(devbroker), and the API's .proto files. The programs
# and the drivers install themselves, as the component `runtime`.

include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)

foreach(name client client_values api api_stubs api_messages base version)
  set_target_properties(devbroker_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS devbroker_${name} EXPORT devbroker-targets ARCHIVE DESTINATION lib)
endforeach()
install(EXPORT devbroker-targets NAMESPACE devbroker:: DESTINATION lib/cmake/devbroker)

set(version_file ${PROJECT_BINARY_DIR}/devbroker-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(FILES cmake/devbroker-config.cmake ${version_file} DESTINATION lib/cmake/devbroker)

install(DIRECTORY client/cpp/include/ DESTINATION include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/proto/devbroker/v1 DESTINATION include/devbroker
  FILES_MATCHING PATTERN "*.pb.h")
install(DIRECTORY proto/devbroker/v1 DESTINATION share/devbroker/proto/devbroker)

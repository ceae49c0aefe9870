find_package(Protobuf REQUIRED GLOBAL)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

# A library `devbroker::NAME` of the code generated from MESSAGES, and of the stubs of SERVICES.
# Both are named from FOLDER.
function(devbroker_proto_library name folder)
  cmake_parse_arguments(ARG "" "" "MESSAGES;SERVICES;DEPS" ${ARGN})
  set(out ${CMAKE_CURRENT_BINARY_DIR})
  set(suffix_MESSAGES pb)
  set(flags_MESSAGES --cpp_out=${out})
  set(suffix_SERVICES grpc.pb)
  set(flags_SERVICES --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  set(sources)
  foreach(kind MESSAGES SERVICES)
    foreach(stem IN LISTS ARG_${kind})
      set(proto ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/${stem}.proto)
      set(base ${out}/${folder}/${stem}.${suffix_${kind}})
      add_custom_command(OUTPUT ${base}.h ${base}.cc
        COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${flags_${kind}} ${proto}
        DEPENDS ${proto} VERBATIM)
      list(APPEND sources ${base}.cc)
    endforeach()
  endforeach()
  add_library(devbroker_${name} STATIC ${sources})
  add_library(devbroker::${name} ALIAS devbroker_${name})
  target_include_directories(devbroker_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(devbroker_${name} PUBLIC ${ARG_DEPS})
endfunction()

set(services v1/admin v1/buffer v1/companion v1/context v1/decision v1/device v1/job v1/lease
  v1/token v1/usage v1/version)
devbroker_proto_library(api_messages devbroker
  MESSAGES ${services} v1/error v1/request v1/tensor status/v1/status
  DEPS protobuf::libprotobuf)

# One translation unit for all the stubs: most of their compile time is gRPC's headers.
devbroker_proto_library(api_stubs devbroker
  SERVICES ${services}
  DEPS devbroker::api_messages PkgConfig::GRPC)
set_target_properties(devbroker_api_stubs PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(devbroker_api_stubs PRIVATE $<$<CONFIG:Release>:-O1>)

devbroker_library(api SOURCES status.cc DEPS devbroker::api_stubs devbroker::base)

devbroker_proto_library(driver_messages devbroker
  MESSAGES driver/v1/driver
  DEPS protobuf::libprotobuf)

devbroker_proto_library(health_api grpc/health
  MESSAGES v1/health
  SERVICES v1/health
  DEPS protobuf::libprotobuf PkgConfig::GRPC)

set(kubelet_apis device_plugin dra pod_resources registration)
devbroker_proto_library(kubelet_messages kubelet MESSAGES ${kubelet_apis} DEPS protobuf::libprotobuf)
devbroker_proto_library(kubelet_api kubelet
  SERVICES ${kubelet_apis}
  DEPS devbroker::kubelet_messages PkgConfig::GRPC)
set_target_properties(devbroker_kubelet_api PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Compiles kernels with nvcc. Host code never goes through it.

include(EmbedFile)

# Sets `result` to the first architecture of each generation that nvcc supports, in ascending order.
# Machine code for one of them also runs on the later GPUs of its generation.
function(devbroker_cuda_architectures result)
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code
    OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" supported "${listing}")
  list(SORT supported COMPARE NATURAL)
  set(chosen)
  set(last_generation 0)
  foreach(architecture IN LISTS supported)
    math(EXPR generation "${architecture} / 10")
    if(generation GREATER last_generation)
      list(APPEND chosen ${architecture})
      set(last_generation ${generation})
    endif()
  endforeach()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

# Embeds `source` in `target` as `symbol`: machine code for each generation, and the oldest one's
# PTX, which the driver can compile for GPUs that came after the toolkit.
function(devbroker_embed_fatbin target symbol source)
  devbroker_cuda_architectures(architectures)
  list(GET architectures 0 oldest)
  set(flags -gencode=arch=compute_${oldest},code=compute_${oldest})
  foreach(architecture IN LISTS architectures)
    list(APPEND flags -gencode=arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  if(DEVBROKER_WERROR)
    list(APPEND flags -Werror=all-warnings)
  endif()

  cmake_path(ABSOLUTE_PATH source NORMALIZE)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
  add_custom_command(OUTPUT ${fatbin}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -fatbin -std=c++17 -Wno-deprecated-gpu-targets ${flags}
      -I${PROJECT_SOURCE_DIR} -MD -MF ${fatbin}.d -o ${fatbin} ${source}
    DEPENDS ${source}
    DEPFILE ${fatbin}.d
    VERBATIM)
  devbroker_embed_file(${target} ${symbol} ${fatbin})
endfunction()

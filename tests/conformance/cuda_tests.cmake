if(TARGET devbroker_cuda)
  devbroker_device_test(cuda_isolation_test devbroker::cuda SOURCES cuda_isolation_test.cc)
  devbroker_embed_fatbin(cuda_isolation_test kSmProbeFatbin cuda_sm_probe.cu)
endif()

devbroker_library(jobs
  SOURCES borrower.cc buffer_table.cc dispatcher.cc download_task.cc host_memory.cc job_book.cc
    nonzero_task.cc partition.cc task.cc tensor_writer.cc workspaces.cc
  DEPS devbroker::drivers devbroker::leases)

# Run at every build, as a script. Rewrites OUTPUT only when the version or revision has changed.

execute_process(
  COMMAND git --git-dir=.git describe --always --dirty --abbrev=12 --exclude=*
  WORKING_DIRECTORY ${SOURCE_DIR}
  OUTPUT_VARIABLE REVISION OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT REVISION)
  set(REVISION unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "base/version.h"
const char* devbroker::Version() { return "@VERSION@"; }
const char* devbroker::GitRevision() { return "@REVISION@"; }
]] @ONLY)

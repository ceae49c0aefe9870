# Shows that the model can fail. The simulation is linked with copies of the lessor's sources that
# have bugs in them, each of which DEVBROKER_PLANTED_BUG switches on by its name. The copies come
# before the library, so the linker leaves the originals out.

# Reads server/leases/NAME into `source`.
macro(_read_original name)
  set(original ${PROJECT_SOURCE_DIR}/server/leases/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} source)
endmacro()

# In `source`, makes BUG run the statement WRONG in place of RIGHT, which must be there just once.
function(_plant bug right wrong)
  string(FIND "${source}" "${right}" first)
  string(FIND "${source}" "${right}" last REVERSE)
  if(first EQUAL -1 OR NOT first EQUAL last)
    message(FATAL_ERROR "The bug ${bug} can't be planted: ${original} must have `${right}` "
                        "exactly once. Update ${CMAKE_CURRENT_FUNCTION_LIST_FILE}.")
  endif()
  string(REPLACE "${right}" "{ if (IsPlanted(\"${bug}\")) { ${wrong} } else { ${right} } }"
    source "${source}")
  set(source "${source}" PARENT_SCOPE)
endfunction()

# Leaves the file alone if it would not change, so that it is not compiled again.
function(_write_copy name)
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(WRITE ${copy}.new "#include \"tests/model/planted_bug.h\"\n${source}")
  file(COPY_FILE ${copy}.new ${copy} ONLY_IF_DIFFERENT)
endfunction()

_read_original(lessor.cc)
# An ending lease gives up its units before its end is stored and its work has stopped.
_plant(double_grant "Move(entry, Use::kLeased, Use::kEnding);"
  "Move(entry, Use::kLeased, Use::kFree);")
_plant(double_grant "Move(entry, Use::kEnding, Use::kFree);" "")
# Only a timer ends a lease, so one that is late lets a renewal through.
_plant(late_renewal "ExpireIfDue(*entry);" "")
_plant(late_renewal "WatchDeadline(**entry);" "WatchDeadline(**entry); ExpireIfDue(**entry);")
_write_copy(planted_lessor.cc)

_read_original(upheaval.cc)
# The counter starts again with the daemon.
_plant(reused_token "last_fencing_token_ = recovered.last_fencing_token;" "")
_write_copy(planted_upheaval.cc)

_devbroker_executable(planted_bugs tests
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/planted_lessor.cc
    ${CMAKE_CURRENT_BINARY_DIR}/planted_upheaval.cc
  DEPS model_main)
set_target_properties(planted_bugs PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Passes only if the model itself reports VIOLATION.
function(_expect_caught bug violation)
  add_test(NAME model_catches_${bug} COMMAND planted_bugs)
  set_tests_properties(model_catches_${bug} PROPERTIES
    ENVIRONMENT
      "DEVBROKER_PLANTED_BUG=${bug};DEVBROKER_MODEL_SEED=1;DEVBROKER_MODEL_OPERATIONS=20000"
    PASS_REGULAR_EXPRESSION "the model reports ${violation}"
    TIMEOUT 600)
endfunction()

_expect_caught(double_grant "a double grant")
_expect_caught(late_renewal "a renewal after expiry")
_expect_caught(reused_token "a reused token")

include_guard(GLOBAL)

# Links the bytes of `file`, which may be generated, into `target` as
# `extern "C" const unsigned char SYMBOL[]`.
function(devbroker_embed_file target symbol file)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
asm(R"(
  .pushsection .rodata
  .balign 64
  .globl @symbol@
  .hidden @symbol@
@symbol@:
  .incbin "@file@"
  .popsection
)");
]])
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()

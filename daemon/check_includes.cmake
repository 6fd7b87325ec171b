# Fails if a file under FOLDER includes one of the project's headers from outside ALLOWED, which is
# a list of folders with | between them.
file(GLOB_RECURSE files ${FOLDER}/*.c ${FOLDER}/*.h)
foreach(file ${files})
  file(STRINGS ${file} includes REGEX "^[ \t]*#[ \t]*include[ \t]*(\"|<(bpf/layout|bpf/layers|client/|daemon/|tests/))")
  foreach(include ${includes})
    string(REGEX REPLACE "^[^\"<]*[\"<]([^\">]*).*" "\\1" header "${include}")
    # Skeletons are generated from bpf/.
    string(REGEX REPLACE "^[a-z0-9_]+\\.skel\\.h$" "bpf/" place "${header}")
    if(place MATCHES "\\.\\." OR NOT place MATCHES "^(${ALLOWED})/")
      string(REPLACE "|" ", " folders "${ALLOWED}")
      message(SEND_ERROR "${file} includes ${header}, but may include only from ${folders}")
    endif()
  endforeach()
endforeach()

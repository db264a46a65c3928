#pragma once

#include <sys/types.h>

#include <cstddef>

// The page cache of a Linux NFS client, with each process as a client of its own. A cached write
// dirties its whole page, which holds zeros beyond the length that the client knows of. The page
// goes to the server at the next sync or close. A write through O_DSYNC goes there as it is.
namespace echelon::faults::nfs {

bool serves(int descriptor);
void opened(int descriptor);
ssize_t write(int descriptor, const void* bytes, std::size_t count, off_t offset);
void flush(int descriptor);

}  // namespace echelon::faults::nfs

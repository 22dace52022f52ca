/* libhdf5 trusts a file's metadata, so a damaged file can make it crash, spin or fill the memory.
 * What it is about to do with a file that we did not write is first tried in a forked child. The
 * child has the same heap, so it meets the same fate. */
#ifndef INTO_CONVERTERS_HDF5_TRIAL_H
#define INTO_CONVERTERS_HDF5_TRIAL_H

#include "converters/hdf5/file.h"

/* Runs in the child, which has no workers, and whose notes and writes are lost. */
typedef status trial_function(hdf5_file *file, const void *context, error *err);

/* Gives the function's failure, or one that tells of the child's end. `bytes` has random access.
 * The file is open for changes if it `changes`. */
MUST_USE status trial_run(job *owner, input *bytes, bool changes, trial_function *function,
                          const void *context, error *err);

#endif

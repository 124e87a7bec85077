// Reads an HDF5 dataset in row-major order, whatever its chunks, and decompresses each one once.
#pragma once

#include "client/formats/content.h"

namespace tensorcmp::hdf5 {

struct ChunkedDataset {
  std::string path, name;
  int64_t modified_nanos;  // The file is opened again for reading, and must still be the same.
  int64_t element_bytes;
  Dims shape, chunk;  // Neither has a size of 0.
};

// Returns the bytes of the elements, as the file's type lays them out.
SharedSource MakeChunkedSource(const ChunkedDataset& dataset);

}  // namespace tensorcmp::hdf5

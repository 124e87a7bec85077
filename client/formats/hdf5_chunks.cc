#include "client/formats/hdf5_chunks.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "client/formats/hdf5_library.h"

namespace tensorcmp::hdf5 {
namespace {

using Sizes = std::vector<hsize_t>;

// A large buffer is a file in TMPDIR, whose pages the kernel can reclaim.
absl::StatusOr<std::shared_ptr<std::byte[]>> MakeBandBuffer(int64_t size) {
  constexpr int64_t kMaxInMemoryBytes = 64 << 20;
  if (size <= kMaxInMemoryBytes) return MakeBuffer(size);
  TENSORCMP_ASSIGN_OR_RETURN(const OutputFile file, OutputFile::Temporary());
  if (const int error = posix_fallocate(file.descriptor().get(), 0, size); error != 0) {
    return absl::ErrnoToStatus(error, "making room in TMPDIR for a row of chunks");
  }
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor().get(), 0);
  if (data == MAP_FAILED) return LastError();
  return std::shared_ptr<std::byte[]>(static_cast<std::byte*>(data),
                                      [size](std::byte* mapped) { munmap(mapped, size); });
}

// Moves `corner` to the next box of the size `step` within `whole`. Returns false after the last.
bool Advance(Sizes& corner, const Sizes& step, const Sizes& whole) {
  for (size_t axis = corner.size(); axis-- > 0;) {
    corner[axis] += step[axis];
    if (corner[axis] < whole[axis]) return true;
    corner[axis] = 0;
  }
  return false;
}

Sizes Clipped(const Sizes& corner, Sizes box, const Sizes& whole) {
  for (size_t i = 0; i < box.size(); ++i) box[i] = std::min(box[i], whole[i] - corner[i]);
  return box;
}

// The library takes a checksum's four bytes off a chunk's size unchecked, and would then crash.
absl::Status CheckChunkSizes(hid_t dataset) {
  TENSORCMP_ASSIGN_OR_RETURN(const Handle creation, Handle::Of(H5Dget_create_plist(dataset)));
  if (H5Pget_layout(*creation) != H5D_CHUNKED ||
      H5Pget_filter_by_id2(*creation, H5Z_FILTER_FLETCHER32, nullptr, nullptr, nullptr, 0, nullptr,
                           nullptr) < 0) {
    return absl::OkStatus();
  }
  const auto lower = [](const hsize_t*, unsigned, haddr_t, hsize_t size, void* least) {
    *static_cast<hsize_t*>(least) = std::min(*static_cast<hsize_t*>(least), size);
    return H5_ITER_CONT;
  };
  hsize_t least = HSIZE_UNDEF;
  TENSORCMP_RETURN_IF_ERROR(Checked(H5Dchunk_iter(dataset, H5P_DEFAULT, lower, &least)));
  if (least < 4) return absl::DataLossError("a chunk is damaged: it is shorter than its checksum");
  return absl::OkStatus();
}

// A band is the smallest box of whole chunks whose elements follow one another.
class BandDecoder final : public Decoder {
 public:
  explicit BandDecoder(const ChunkedDataset& dataset)
      : about_(dataset),
        shape_(dataset.shape.begin(), dataset.shape.end()),
        corner_(shape_.size()),
        chunk_(Clipped(corner_, {dataset.chunk.begin(), dataset.chunk.end()}, shape_)),
        band_(chunk_) {
    const auto split = std::ranges::find_if(chunk_, [](hsize_t size) { return size > 1; });
    for (size_t i = split - chunk_.begin() + 1; i < band_.size(); ++i) band_[i] = shape_[i];
  }

  absl::Status Next(std::span<std::byte> out) override {
    while (!out.empty()) {
      if (unread_.empty()) TENSORCMP_RETURN_IF_ERROR(ReadBand());
      const size_t size = std::min(out.size(), unread_.size());
      std::copy_n(unread_.begin(), size, out.begin());
      out = out.subspan(size), unread_ = unread_.subspan(size);
    }
    return absl::OkStatus();
  }

 private:
  int64_t BytesOf(const Sizes& box) const {
    return about_.element_bytes * CountOf(Dims(box.begin(), box.end()));
  }

  absl::Status Open() {
    TENSORCMP_ASSIGN_OR_RETURN(const auto now, File::Open(about_.path));
    if (now->modified_nanos() != about_.modified_nanos) {
      return absl::DataLossError("the file has changed since its header was read");
    }
    TENSORCMP_ASSIGN_OR_RETURN(file_, OpenFile(about_.path));
    TENSORCMP_ASSIGN_OR_RETURN(dataset_, OpenObject(*file_, about_.name));
    TENSORCMP_ASSIGN_OR_RETURN(type_, Handle::Of(H5Dget_type(*dataset_)));
    TENSORCMP_ASSIGN_OR_RETURN(space_, Handle::Of(H5Dget_space(*dataset_)));
    if (std::cmp_not_equal(H5Tget_size(*type_), about_.element_bytes) ||
        std::cmp_not_equal(H5Sget_simple_extent_ndims(*space_), shape_.size())) {
      return absl::DataLossError("the dataset has changed since its header was read");
    }
    TENSORCMP_RETURN_IF_ERROR(CheckChunkSizes(*dataset_));
    TENSORCMP_ASSIGN_OR_RETURN(buffer_, MakeBandBuffer(BytesOf(band_)));
    return absl::OkStatus();
  }

  // Reads one chunk at a time, since the library takes kilobytes for each chunk in a selection.
  absl::Status ReadBand() {
    const Session session;
    if (buffer_ == nullptr) TENSORCMP_RETURN_IF_ERROR(Open());
    const Sizes band = Clipped(corner_, band_, shape_);
    unread_ = {buffer_.get(), static_cast<size_t>(BytesOf(band))};
    std::ranges::fill(unread_, std::byte{0});  // A dataset may have no value for unwritten chunks.
    const auto rank = static_cast<int>(band.size());
    TENSORCMP_ASSIGN_OR_RETURN(const Handle memory,
                               Handle::Of(H5Screate_simple(rank, band.data(), nullptr)));
    Sizes inside(rank), outside(rank);
    do {
      const Sizes size = Clipped(inside, chunk_, band);
      std::ranges::transform(corner_, inside, outside.begin(), std::plus<>());
      TENSORCMP_RETURN_IF_ERROR(Select(memory, inside, size));
      TENSORCMP_RETURN_IF_ERROR(Select(space_, outside, size));
      TENSORCMP_RETURN_IF_ERROR(
          Checked(H5Dread(*dataset_, *type_, *memory, *space_, H5P_DEFAULT, buffer_.get())));
    } while (Advance(inside, chunk_, band));
    Advance(corner_, band_, shape_);
    return absl::OkStatus();
  }

  static absl::Status Select(const Handle& space, const Sizes& corner, const Sizes& size) {
    if (corner.empty()) return absl::OkStatus();
    return Checked(
        H5Sselect_hyperslab(*space, H5S_SELECT_SET, corner.data(), nullptr, size.data(), nullptr));
  }

  ChunkedDataset about_;
  Sizes shape_, corner_, chunk_, band_;  // The next band starts at `corner_`.
  Handle file_, dataset_, type_, space_;
  std::shared_ptr<std::byte[]> buffer_;
  std::span<std::byte> unread_;
};

}  // namespace

SharedSource MakeChunkedSource(const ChunkedDataset& dataset) {
  ChunkedDataset fixed = dataset;
  std::error_code ignored;
  fixed.path = std::filesystem::absolute(dataset.path, ignored);
  return MakeDecodedSource(dataset.path, dataset.element_bytes * CountOf(dataset.shape),
                           [fixed] { return std::make_unique<BandDecoder>(fixed); });
}

}  // namespace tensorcmp::hdf5

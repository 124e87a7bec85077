#include "core/sources/unpacked.h"

namespace tensorcmp {

absl::StatusOr<Bytes> ReadOnHost(const Source& source, DType type, int64_t first, int64_t count) {
  TENSORCMP_ASSIGN_OR_RETURN(Bytes bytes, source.Read(first, count));
  const Memory memory = source.memory();
  if (memory.is_host()) return bytes;
  const int64_t size = SizeBytes(type, count);
  const auto copy = MakeBuffer(size);
  TENSORCMP_RETURN_IF_ERROR(CopyWithGpu(memory.gpu, copy.get(), bytes.data, size));
  return Bytes{copy.get(), copy};
}

absl::StatusOr<Bytes> UnpackedSource::Read(int64_t first, int64_t count) const {
  if (!IsPacked(type_)) return ReadOnHost(source_, type_, first, count);
  const int64_t lead = first % 2;
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes in,
                             ReadOnHost(source_, type_, first - lead, lead + count));
  const auto out = MakeBuffer(count);
  for (int64_t i = lead; i < lead + count; ++i) {
    out[i - lead] = in.data[i / 2] >> i % 2 * 4 & std::byte{0x0F};
  }
  return Bytes{out.get(), out};
}

}  // namespace tensorcmp

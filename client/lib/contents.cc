#include "client/lib/contents.h"

#include "base/sha256.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

constexpr int64_t kContentElements = 1 << 20;

absl::StatusOr<std::string_view> PieceAt(const Tensor& tensor, int64_t first, Lease& lease) {
  const int64_t count = std::min(kContentElements, CountOf(tensor.shape) - first);
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes,
                             ReadOnHost(*tensor.source, tensor.type, first, count));
  lease = bytes.lease;
  return AsText(bytes, SizeBytes(tensor.type, count));
}

}  // namespace

absl::StatusOr<std::string> Sha256Of(const Tensor& tensor) {
  if (!tensor.source->sha256().empty()) return std::string(tensor.source->sha256());
  Sha256 hash;
  Lease lease;
  for (int64_t first = 0; first < CountOf(tensor.shape); first += kContentElements) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string_view piece, PieceAt(tensor, first, lease));
    hash.Add(piece);
  }
  return hash.Hex();
}

absl::StatusOr<bool> HaveSameBytes(const Tensor& a, const Tensor& b) {
  if (a.type != b.type || a.shape != b.shape) return false;
  // A manifest's tensor may have no file at hand.
  if (!a.source->sha256().empty() || !b.source->sha256().empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string own, Sha256Of(a));
    TENSORCMP_ASSIGN_OR_RETURN(const std::string other, Sha256Of(b));
    return own == other;
  }
  std::array<Lease, 2> leases;
  for (int64_t first = 0; first < CountOf(a.shape); first += kContentElements) {
    TENSORCMP_ASSIGN_OR_RETURN(const std::string_view own, PieceAt(a, first, leases[0]));
    TENSORCMP_ASSIGN_OR_RETURN(const std::string_view other, PieceAt(b, first, leases[1]));
    if (own != other) return false;
  }
  return true;
}

}  // namespace tensorcmp

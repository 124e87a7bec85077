#include "client/formats/byte_order.h"

#include <algorithm>

namespace tensorcmp {
namespace {

class SwappedSource final : public Source {
 public:
  SwappedSource(std::shared_ptr<const Source> source, DType type)
      : source_(std::move(source)), type_(type) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, source_->Read(first, count));
    const auto out = MakeBuffer(SizeBytes(type_, count));
    VisitType(type_, [&](auto type) {
      constexpr int kSize = decltype(type)::kBytes;
      std::byte* to = out.get();
      for (int64_t at = 0; at < count * kSize; at += kSize) {
        std::reverse_copy(in.data + at, in.data + at + kSize, to + at);
      }
    });
    return Bytes{out.get(), out};
  }

 private:
  std::shared_ptr<const Source> source_;
  DType type_;
};

}  // namespace

std::shared_ptr<const Source> SwapBytes(std::shared_ptr<const Source> source, DType type) {
  return std::make_shared<SwappedSource>(std::move(source), type);
}

}  // namespace tensorcmp

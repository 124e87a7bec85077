#include "core/sources/factories.h"
#include "kernels/cpu/gather.h"

namespace tensorcmp {
namespace {

class HostStridedSource final : public Source {
 public:
  HostStridedSource(const Layout& layout, Bytes origin)
      : array_{origin.data, layout}, lease_(std::move(origin.lease)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(count * array_.layout.element_bytes);
    gatherer_.Copy(first, count, out.get());
    return Bytes{out.get(), out};
  }

  absl::StatusOr<Bytes> ReadOn(Backend& backend, int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(count * array_.layout.element_bytes);
    const int64_t shares = cpu::Gatherer::ShareCount(count);
    backend.ForEach(shares, [&](size_t share) {
      gatherer_.CopyShare(first, count, static_cast<int64_t>(share), shares, out.get());
    });
    return Bytes{out.get(), out};
  }

  const StridedArray* strided() const override { return &array_; }

 private:
  StridedArray array_;
  cpu::Gatherer gatherer_{array_};
  Lease lease_;
};

class GpuStridedSource final : public Source {
 public:
  GpuStridedSource(const Layout& layout, Bytes origin, Memory memory)
      : array_{origin.data, layout}, lease_(std::move(origin.lease)), memory_(memory) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> dense,
                               GatherOnGpu(array_.origin, array_.layout, first, count));
    return Bytes{dense.get(), dense};
  }
  Memory memory() const override { return memory_; }
  const StridedArray* strided() const override { return &array_; }

 private:
  StridedArray array_;
  Lease lease_;
  Memory memory_;
};

}  // namespace

std::shared_ptr<const Source> MakeStridedSource(DType type, const Layout& layout, Bytes origin,
                                                Memory memory) {
  if (layout.is_dense()) return std::make_shared<MemorySource>(type, std::move(origin), memory);
  if (memory.is_host()) return std::make_shared<HostStridedSource>(layout, std::move(origin));
  return std::make_shared<GpuStridedSource>(layout, std::move(origin), memory);
}

}  // namespace tensorcmp

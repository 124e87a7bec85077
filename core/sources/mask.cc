
#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "core/sources/factories.h"
#include "core/sources/unpacked.h"
#include "kernels/element/code.h"

namespace tensorcmp {
namespace {

using SharedSource = std::shared_ptr<const Source>;

// A mask up to this size is read once and held. A larger one is read this much at a time.
constexpr int64_t kWindowElements = 1 << 20;

// An additive mask has 0 where elements count, so other values are never guessed at.
class BoolMaskSource final : public Source {
 public:
  BoolMaskSource(SharedSource source, DType type) : source_(std::move(source)), type_(type) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(count);
    const Code code = CodeOf(Unpacked(type_));
    for (int64_t done = 0; done < count; done += kWindowElements) {
      const int64_t size = std::min(kWindowElements, count - done);
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes in,
                                 UnpackedSource(*source_, type_).Read(first + done, size));
      for (int64_t i = 0; i < size; ++i) {
        const double value = LoadValue(code, in.data, i);
        out[done + i] = std::byte{value == 1};
        if (value == 0 || value == 1) continue;
        return Invalid("its element ", first + done + i, " is ", Shortest(value),
                       "; a mask must be bool, or 1 where elements count and 0 elsewhere");
      }
    }
    return Bytes{out.get(), out};
  }

 private:
  SharedSource source_;
  DType type_;
};

// Expands one range of a broadcast mask, on one thread.
class BroadcastExpander {
 public:
  BroadcastExpander(const Source& source, int64_t source_count, const Layout& layout, int64_t count)
      : source_(source), source_count_(source_count), layout_(layout) {
    window_size_ = source.address() != nullptr ? source_count : std::min(kWindowElements, count);
    for (int64_t axis = layout.rank - 1, size = 1; axis >= 0; size *= layout.axes[axis--].size) {
      blocks_[axis] = size;
    }
  }

  // Writes elements from `first` on of the subtensor at `offset` whose axes start at `axis`.
  void Fill(int axis, int64_t offset, int64_t first, int64_t count, std::byte* out) {
    const int64_t stride = layout_.axes[axis].stride, block = blocks_[axis];
    if (axis + 1 == layout_.rank) {
      if (stride != 0) return Copy(offset + first, count, out);
      Copy(offset, 1, out);
      std::memset(out, static_cast<int>(*out), count);
      return;
    }
    offset += first / block * stride;
    for (int64_t skip = first % block; count > 0 && status_.ok(); skip = 0, offset += stride) {
      int64_t done = std::min(block - skip, count);
      Fill(axis + 1, offset, skip, done, out);
      while (stride == 0 && skip == 0 && done < count) {
        done = std::copy_n(out, std::min(done, count - done), out + done) - out;
      }
      out += done, count -= done;
    }
  }

  const absl::Status& status() const { return status_; }

 private:
  void Copy(int64_t from, int64_t count, std::byte* out) {
    while (count > 0) {
      if (from < window_first_ || from >= window_end_) {
        const int64_t size = std::min(window_size_, source_count_ - from);
        absl::StatusOr<Bytes> bytes = source_.Read(from, size);
        if (!bytes.ok()) return status_.Update(bytes.status());
        window_ = *std::move(bytes), window_first_ = from, window_end_ = from + size;
      }
      const int64_t size = std::min(count, window_end_ - from);
      out = std::copy_n(window_.data + (from - window_first_), size, out);
      from += size, count -= size;
    }
  }

  const Source& source_;
  int64_t source_count_;
  const Layout& layout_;
  std::array<int64_t, kMaxRank> blocks_{};  // A step along each axis spans this many elements.
  int64_t window_size_, window_first_ = 0, window_end_ = 0;
  Bytes window_;
  absl::Status status_;
};

class BroadcastSource final : public Source {
 public:
  BroadcastSource(SharedSource source, int64_t count, const Layout& layout)
      : source_(std::move(source)), count_(count), layout_(layout) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(count);
    TENSORCMP_RETURN_IF_ERROR(Expand(first, count, out.get()));
    return Bytes{out.get(), out};
  }

  absl::StatusOr<Bytes> ReadOn(Backend& backend, int64_t first, int64_t count) const override {
    // Other sources may be slow to read out of order.
    if (source_->address() == nullptr) return Read(first, count);
    constexpr int64_t kTask = 1 << 19;
    const auto out = MakeBuffer(count);
    backend.ForEach((count + kTask - 1) / kTask, [&](size_t task) {
      const int64_t skip = static_cast<int64_t>(task) * kTask;
      Expand(first + skip, std::min(kTask, count - skip), out.get() + skip).IgnoreError();
    });
    return Bytes{out.get(), out};
  }

 private:
  // It cannot fail if the source has an address.
  absl::Status Expand(int64_t first, int64_t count, std::byte* out) const {
    BroadcastExpander expander(*source_, count_, layout_, count);
    expander.Fill(0, 0, first, count, out);
    return expander.status();
  }

  SharedSource source_;
  int64_t count_;
  Layout layout_;
};

}  // namespace

absl::Status CheckMask(DType type, const Dims& own_shape, const Dims& shape) {
  if (IsComplex(type)) return Invalid("it must be bool, not ", Info(type).name);
  const auto fits = [](int64_t own, int64_t size) { return own == 1 || own == size; };
  if (own_shape.size() <= shape.size() &&
      std::equal(own_shape.rbegin(), own_shape.rend(), shape.rbegin(), fits)) {
    return absl::OkStatus();
  }
  return Invalid("its shape ", DimsText(own_shape), " cannot be broadcast to ", DimsText(shape),
                 "; counted from the last, each of its axes must have the tensor's size or 1");
}

absl::StatusOr<SharedSource> MakeMaskSource(SharedSource source, DType type, const Dims& own_shape,
                                            const Dims& shape) {
  const int64_t count = CountOf(own_shape);
  if (CountOf(shape) == 0) return source;
  if (type != DType::kBool) source = std::make_shared<BoolMaskSource>(std::move(source), type);
  if (count == CountOf(shape)) return source;

  Dims strides = DenseStrides(own_shape, 1);
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= own_shape[axis] != 1;
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  const Layout layout = Layout::Of(1, shape, strides);
  const Memory memory = source->memory();
  if (!memory.is_host() || source->is_mappable() || count <= kWindowElements) {
    TENSORCMP_ASSIGN_OR_RETURN(Bytes all, source->Read(0, count));
    if (!memory.is_host()) return MakeStridedSource(DType::kBool, layout, std::move(all), memory);
    source = std::make_shared<MemorySource>(DType::kBool, std::move(all));
  }
  return std::make_shared<BroadcastSource>(std::move(source), count, layout);
}

}  // namespace tensorcmp

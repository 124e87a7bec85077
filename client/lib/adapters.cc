#include "client/lib/adapters.h"

#include <algorithm>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "core/sources/factories.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

class SliceSource final : public Source {
 public:
  SliceSource(SharedSource bytes, int64_t offset, DType type)
      : bytes_(std::move(bytes)), offset_(offset), type_(type) {
    // A file may have a hundred thousand tensors, so a slice of a slice keeps only one.
    if (const auto inner = std::dynamic_pointer_cast<const SliceSource>(bytes_)) {
      bytes_ = inner->bytes_;
      offset_ += inner->offset_;
    }
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    return bytes_->Read(offset_ + SizeBytes(type_, first), SizeBytes(type_, count));
  }
  Memory memory() const override { return bytes_->memory(); }
  const std::byte* address() const override {
    return bytes_->address() != nullptr ? bytes_->address() + offset_ : nullptr;
  }
  bool is_mappable() const override { return bytes_->is_mappable(); }
  // Only a whole tensor has a hash, and its slice is the same bytes as another type.
  std::string_view sha256() const override { return offset_ == 0 ? bytes_->sha256() : ""; }
  absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t offset) const override {
    return bytes_->FileRangeFrom(offset_ + offset);
  }

 private:
  SharedSource bytes_;
  int64_t offset_;
  DType type_;
};

class LazySource final : public Source {
 public:
  LazySource(int64_t count, std::function<absl::StatusOr<SharedSource>()> make)
      : count_(count), make_(std::move(make)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const SharedSource source, SourceForRead(first + count));
    return source->Read(first, count);
  }
  absl::StatusOr<Bytes> ReadOn(Backend& backend, int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const SharedSource source, SourceForRead(first + count));
    return source->ReadOn(backend, first, count);
  }

 private:
  absl::StatusOr<SharedSource> SourceForRead(int64_t end) const {
    const std::scoped_lock lock(mutex_);
    if (made_ == nullptr) {
      TENSORCMP_ASSIGN_OR_RETURN(made_, make_());
    }
    return end == count_ ? std::exchange(made_, nullptr) : made_;
  }

  int64_t count_;
  std::function<absl::StatusOr<SharedSource>()> make_;
  mutable std::mutex mutex_;
  mutable SharedSource made_ ABSL_GUARDED_BY(mutex_);
};

class TransformedSource final : public Source {
 public:
  TransformedSource(SharedSource source, DType type,
                    std::function<void(std::byte*, int64_t)> change)
      : source_(std::move(source)), type_(type), change_(std::move(change)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, source_->Read(first, count));
    const int64_t size = SizeBytes(type_, count);
    const auto out = MakeBuffer(size);
    std::copy_n(in.data, size, out.get());
    change_(out.get(), size);
    return Bytes{out.get(), out};
  }

 private:
  SharedSource source_;
  DType type_;
  std::function<void(std::byte*, int64_t)> change_;
};

constexpr int64_t kMaxInMemoryBytes = 4 << 20;

absl::StatusOr<Bytes> SpillToFile(const Source& source, DType type, int64_t count) {
  TENSORCMP_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Temporary());
  TENSORCMP_RETURN_IF_ERROR(
      AppendElements(out, UnpackedSource(source, type), Unpacked(type), count));
  return out.descriptor().Map(0, SizeBytes(Unpacked(type), count));
}

}  // namespace

SharedSource MakeSliceSource(SharedSource bytes, int64_t offset, DType type) {
  return std::make_shared<SliceSource>(std::move(bytes), offset, type);
}

SharedSource MakeLazySource(int64_t count, std::function<absl::StatusOr<SharedSource>()> make) {
  return std::make_shared<LazySource>(count, std::move(make));
}

absl::Status AppendElements(OutputFile& out, const Source& source, DType type, int64_t count) {
  constexpr int64_t kWriteElements = 1 << 18;
  for (int64_t first = 0; first < count; first += kWriteElements) {
    const int64_t taken = std::min(kWriteElements, count - first);
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, ReadOnHost(source, type, first, taken));
    TENSORCMP_RETURN_IF_ERROR(out.Append(AsText(bytes, SizeBytes(type, taken))));
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> MapAllElements(const Source& source, DType type, int64_t count) {
  const bool maps = source.is_mappable() && source.memory().is_host() && !IsPacked(type);
  if (maps || SizeBytes(Unpacked(type), count) <= kMaxInMemoryBytes) {
    return UnpackedSource(source, type).Read(0, count);
  }
  absl::StatusOr<Bytes> bytes = SpillToFile(source, type, count);
  return bytes.ok() ? bytes : Within("copying it to a temporary file in TMPDIR", bytes.status());
}

SharedSource MakeViewSource(SharedSource whole, DType type, int64_t count, const Layout& layout) {
  if (!IsPacked(type) && layout.is_dense()) return whole;
  if (!IsPacked(type) && whole->address() != nullptr) {
    return MakeStridedSource(type, layout, {whole->address(), whole}, whole->memory());
  }
  const int64_t view_count = layout.CountFrom(0);
  // A Layout has room for every rank, and a checkpoint may hold many thousands of views.
  const std::vector axes(layout.axes.begin(), layout.axes.begin() + layout.rank);
  const auto make = [=, size = layout.element_bytes]() -> absl::StatusOr<SharedSource> {
    Layout own{size, static_cast<int>(axes.size())};
    std::ranges::copy(axes, own.axes.begin());
    TENSORCMP_ASSIGN_OR_RETURN(Bytes bytes, MapAllElements(*whole, type, count));
    return MakeStridedSource(Unpacked(type), own, std::move(bytes));
  };
  return MakeLazySource(view_count, make);
}

SharedSource MakeTransformedSource(SharedSource source, DType type,
                                   std::function<void(std::byte*, int64_t)> change) {
  return std::make_shared<TransformedSource>(std::move(source), type, std::move(change));
}

SharedSource SwapBytes(SharedSource source, DType type) {
  if (SizeBytes(type) == 1) return source;
  return MakeTransformedSource(std::move(source), type, [type](std::byte* bytes, int64_t size) {
    VisitSize(SizeBytes(Info(type).carrier), [&](auto part) {
      for (int64_t at = 0; at < size; at += part()) std::reverse(bytes + at, bytes + at + part());
    });
  });
}

}  // namespace tensorcmp

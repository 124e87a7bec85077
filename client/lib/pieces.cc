#include "client/lib/pieces.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <ranges>

#include "absl/hash/hash.h"
#include "base/arithmetic.h"
#include "base/text.h"
#include "core/sources/unpacked.h"
#include "kernels/element/decode.h"
#include "kernels/element/encode.h"

namespace tensorcmp {
namespace {

// A box keeps its elements in the whole's order, so a range of the one is a range of the other.
class BoxInWhole {
 public:
  // The box has elements.
  BoxInWhole(const Dims& offset, const Dims& shape, const Dims& whole)
      : start_(FlatIndexOf(offset, whole)), count_(CountOf(shape)) {
    const Layout layout = Layout::Of(1, shape, DenseStrides(whole, 1));
    axes_.assign(layout.axes.begin(), layout.axes.begin() + layout.rank);
    if (!axes_.empty() && axes_.back().stride == 1) run_ = axes_.back().size;
  }

  int64_t count() const { return count_; }
  int64_t InWhole(int64_t own) const {
    int64_t at = start_;
    for (const Layout::Axis& axis : axes_ | std::views::reverse) {
      at += own % axis.size * axis.stride;
      own /= axis.size;
    }
    return at;
  }
  int64_t CountBefore(int64_t in_whole) const {
    int64_t count = 0, left = in_whole - start_, inner = count_;
    for (const Layout::Axis& axis : axes_) {
      if (left <= 0) return count;
      if (left / axis.stride >= axis.size) return count + inner;
      inner /= axis.size;
      count += left / axis.stride * inner;
      left %= axis.stride;
    }
    return count + (left > 0 ? 1 : 0);
  }
  // Calls visit(own, in_whole, count) for each stretch that is also one in the whole.
  void ForEachRun(int64_t first, int64_t end, const auto& visit) const {
    while (first < end) {
      const int64_t count = std::min(run_ - first % run_, end - first);
      visit(first, InWhole(first), count);
      first += count;
    }
  }

 private:
  int64_t start_, count_, run_ = 1;
  std::vector<Layout::Axis> axes_;
};

using SourcePointer = std::shared_ptr<const Source>;

class JoinedSource final : public Source {
 public:
  JoinedSource(const std::vector<TensorPiece>& pieces, const Dims& shape)
      : type_(pieces[0].tensor.type) {
    for (const auto& [tensor, offset] : pieces) {
      if (CountOf(tensor.shape) > 0)
        pieces_.emplace_back(BoxInWhole(offset, tensor.shape, shape), tensor.source);
    }
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const int64_t size = SizeBytes(type_);
    std::shared_ptr<std::byte[]> out;
    for (const auto& [box, source] : pieces_) {
      const int64_t begin = box.CountBefore(first), end = box.CountBefore(first + count);
      if (begin == end) continue;
      TENSORCMP_ASSIGN_OR_RETURN(Bytes in, ReadOnHost(*source, type_, begin, end - begin));
      if (end - begin == count) return in;
      if (out == nullptr) out = MakeBuffer(count * size);
      box.ForEachRun(begin, end, [&](int64_t own, int64_t in_whole, int64_t run) {
        std::memcpy(&out[(in_whole - first) * size], in.data + (own - begin) * size, run * size);
      });
    }
    return Bytes{out.get(), out};
  }

 private:
  DType type_;
  std::vector<std::pair<BoxInWhole, SourcePointer>> pieces_;
};

class BoxSource final : public Source {
 public:
  BoxSource(const Tensor& whole, BoxInWhole box)
      : type_(whole.type),
        whole_count_(CountOf(whole.shape)),
        whole_(whole.source),
        box_(std::move(box)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    constexpr int64_t kWindowElements = 1 << 18;
    const int64_t size = SizeBytes(type_);
    const auto out = MakeBuffer(count * size);
    for (int64_t begin = first, end = first; begin < first + count; begin = end) {
      const int64_t start = box_.InWhole(begin);
      end = std::min(box_.CountBefore(start + kWindowElements), first + count);
      TENSORCMP_ASSIGN_OR_RETURN(
          const Bytes in, ReadOnHost(*whole_, type_, start, box_.InWhole(end - 1) + 1 - start));
      box_.ForEachRun(begin, end, [&](int64_t own, int64_t in_whole, int64_t run) {
        std::memcpy(&out[(own - first) * size], in.data + (in_whole - start) * size, run * size);
      });
    }
    // A source checks its CRC or hash when its last element is read.
    if (first + count == box_.count() && box_.InWhole(box_.count() - 1) < whole_count_ - 1) {
      TENSORCMP_RETURN_IF_ERROR(whole_->Read(whole_count_ - 1, 1).status());
    }
    return Bytes{out.get(), out};
  }

 private:
  DType type_;
  int64_t whole_count_;
  SourcePointer whole_;
  BoxInWhole box_;
};

class SumSource final : public Source {
 public:
  explicit SumSource(std::vector<Tensor> terms) : terms_(std::move(terms)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const DefaultArithmetic arithmetic;
    const DType type = terms_[0].type;
    std::vector<double> sums(count, -0.0);
    for (const Tensor& term : terms_) {
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, ReadOnHost(*term.source, type, first, count));
      VisitType(type, [&]<class T>(T) {
        for (int64_t i = 0; i < count; ++i)
          sums[i] += Widen<T>(LoadAs<typename T::Bits>(in.data, i));
      });
    }
    const int64_t size = SizeBytes(type);
    const auto out = MakeBuffer(count * size);
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bits = size == 8   ? std::bit_cast<uint64_t>(sums[i])
                            : size == 4 ? std::bit_cast<uint32_t>(static_cast<float>(sums[i]))
                                        : RoundToFloat(type, sums[i]);
      std::memcpy(&out[i * size], &bits, size);
    }
    return Bytes{out.get(), out};
  }

 private:
  std::vector<Tensor> terms_;
};

class ReplicatedSource final : public Source {
 public:
  explicit ReplicatedSource(std::vector<Tensor> copies) : copies_(std::move(copies)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const Tensor& lead = copies_[0];
    const int64_t size = SizeBytes(lead.type, count);
    TENSORCMP_ASSIGN_OR_RETURN(Bytes own, ReadOnHost(*lead.source, lead.type, first, count));
    for (const Tensor& copy : std::span(copies_).subspan(1)) {
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes other,
                                 ReadOnHost(*copy.source, lead.type, first, count));
      if (std::memcmp(own.data, other.data, size) == 0) continue;
      const int64_t at = std::mismatch(own.data, own.data + size, other.data).first - own.data;
      return Invalid("the copies in ", Quoted(lead.name), " and ", Quoted(copy.name),
                     " differ, first at their index ",
                     DimsText(CoordinatesOf(first + at / SizeBytes(lead.type), lead.shape)));
    }
    return own;
  }

 private:
  std::vector<Tensor> copies_;
};

// Returns a tensor like the first, with no source. It waits for them all, and has an origin of its
// own.
absl::StatusOr<Tensor> MadeOf(std::span<const Tensor* const> parts, bool needs_one_shape) {
  if (parts.empty()) return Invalid("it has no pieces");
  const Tensor& first = *parts[0];
  Tensor made{first.name, first.type, first.shape};
  std::vector<std::function<absl::Status()>> waits;
  for (const Tensor* part : parts) {
    TENSORCMP_RETURN_IF_ERROR(part->fault);
    if (part->quantization != nullptr || IsPacked(part->type)) {
      return Invalid(Quoted(part->name),
                     " has scales or packed elements, and so cannot be cut or put together");
    }
    if (part->type != first.type || (needs_one_shape && part->shape != first.shape)) {
      return Invalid(Quoted(first.name), " is ", Info(first.type).name, " ", DimsText(first.shape),
                     " and ", Quoted(part->name), " is ", Info(part->type).name, " ",
                     DimsText(part->shape));
    }
    if (part->wait) waits.push_back(part->wait);
    made.origin = absl::HashOf(made.origin, part->origin);
  }
  if (waits.empty()) return made;
  made.wait = [waits] {
    for (const auto& wait : waits) TENSORCMP_RETURN_IF_ERROR(wait());
    return absl::OkStatus();
  };
  return made;
}

absl::StatusOr<Tensor> MadeOfAlike(const std::vector<Tensor>& tensors) {
  std::vector<const Tensor*> parts;
  parts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) parts.push_back(&tensor);
  return MadeOf(parts, true);
}

absl::Status CheckInside(const Dims& offset, const Dims& shape, const Dims& whole) {
  bool fits = offset.size() == whole.size() && shape.size() == whole.size();
  for (size_t axis = 0; fits && axis < whole.size(); ++axis) {
    fits = offset[axis] >= 0 && shape[axis] >= 0 && offset[axis] <= whole[axis] - shape[axis];
  }
  return fits ? absl::OkStatus()
              : Invalid(DimsText(shape), " at ", DimsText(offset), " does not fit into ",
                        DimsText(whole));
}

// A box is a signed sum of steps at its corners, so boxes tile the whole just if their corners
// cancel.
absl::Status CheckTiling(const std::vector<TensorPiece>& pieces, const Dims& whole) {
  constexpr size_t kMaxSplitAxes = 6;
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    const auto is_split = [&](const TensorPiece& piece) {
      return piece.tensor.shape[axis] != whole[axis];
    };
    if (std::ranges::any_of(pieces, is_split)) axes.push_back(axis);
  }
  if (axes.size() > kMaxSplitAxes)
    return Invalid("it is split along more than ", kMaxSplitAxes, " axes");
  std::map<std::array<int64_t, kMaxSplitAxes>, int64_t> steps;
  const auto add = [&](const Dims& offset, const Dims& shape, int sign) {
    for (unsigned ends = 0; ends < 1U << axes.size(); ++ends) {
      std::array<int64_t, kMaxSplitAxes> corner{};
      for (size_t i = 0; i < axes.size(); ++i)
        corner[i] = offset[axes[i]] + (ends >> i & 1) * shape[axes[i]];
      int64_t& step = steps[corner];
      step += std::popcount(ends) % 2 == 0 ? sign : -sign;
      if (step == 0) steps.erase(corner);
    }
  };
  add(Dims(whole.size()), whole, -1);
  for (const TensorPiece& piece : pieces) add(piece.offset, piece.tensor.shape, 1);
  if (steps.empty() || CountOf(whole) == 0) return absl::OkStatus();
  Dims at(whole.size());
  for (size_t i = 0; i < axes.size(); ++i) at[axes[i]] = steps.begin()->first[i];
  return Invalid("its pieces ", steps.begin()->second < 0 ? "leave a gap" : "overlap", " at ",
                 DimsText(at));
}

Dims Moved(Dims index, const Dims& offset, int sign) {
  for (size_t axis = 0; axis < index.size(); ++axis) index[axis] += sign * offset[axis];
  return index;
}

struct HeldBox {
  Dims offset, shape;
  std::string name;
  std::shared_ptr<const HolderOf> inner;
};

std::string FindHolder(const std::vector<HeldBox>& boxes, const Dims& first, const Dims& last) {
  for (const auto& [offset, shape, name, inner] : boxes) {
    bool holds = true;
    for (size_t axis = 0; holds && axis < shape.size(); ++axis) {
      holds = first[axis] >= offset[axis] && last[axis] < offset[axis] + shape[axis];
    }
    if (!holds) continue;
    const std::string own =
        inner ? (*inner)(Moved(first, offset, -1), Moved(last, offset, -1)) : "";
    return own.empty() ? name : own;
  }
  return "";
}

}  // namespace

absl::StatusOr<Tensor> Join(std::vector<TensorPiece> pieces, const Dims& shape) {
  TENSORCMP_RETURN_IF_ERROR(ElementCount(shape).status());
  std::vector<const Tensor*> parts;
  std::vector<HeldBox> boxes;
  for (const auto& [tensor, offset] : pieces) {
    TENSORCMP_RETURN_IF_ERROR(tensor.fault);
    TENSORCMP_RETURN_IF_ERROR(
        Within(Quoted(tensor.name), CheckInside(offset, tensor.shape, shape)));
    parts.push_back(&tensor);
    boxes.push_back({offset, tensor.shape, tensor.name, tensor.holder_of});
  }
  TENSORCMP_RETURN_IF_ERROR(CheckTiling(pieces, shape));
  if (pieces.size() == 1) return std::move(pieces[0].tensor);
  TENSORCMP_ASSIGN_OR_RETURN(Tensor joined, MadeOf(parts, false));
  joined.shape = shape;
  joined.source = std::make_shared<JoinedSource>(pieces, shape);
  joined.holder_of = std::make_shared<HolderOf>(std::bind_front(FindHolder, std::move(boxes)));
  return joined;
}

absl::StatusOr<Tensor> JoinAlong(std::vector<Tensor> tensors, int64_t axis) {
  if (tensors.empty()) return Invalid("it has no pieces");
  for (const Tensor& tensor : tensors) TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  const Tensor first = tensors[0];
  const int64_t rank = std::ssize(first.shape);
  if (axis < -rank || axis >= rank)
    return Invalid(Quoted(first.name), " ", DimsText(first.shape), " has no axis ", axis);
  axis += axis < 0 ? rank : 0;
  std::vector<TensorPiece> pieces;
  Dims whole = first.shape, offset(rank);
  for (Tensor& tensor : tensors) {
    if (std::ssize(tensor.shape) == rank) whole[axis] = tensor.shape[axis];
    if (tensor.shape != whole || offset[axis] > kMaxElements || whole[axis] > kMaxElements) {
      return Invalid(Quoted(first.name), " ", DimsText(first.shape), " and ", Quoted(tensor.name),
                     " ", DimsText(tensor.shape), " cannot be joined along axis ", axis);
    }
    pieces.push_back({std::move(tensor), offset});
    offset[axis] += whole[axis];
  }
  whole[axis] = offset[axis];
  return Join(std::move(pieces), whole);
}

absl::StatusOr<Tensor> SumOf(std::vector<Tensor> terms) {
  if (terms.size() == 1) return std::move(terms[0]);
  TENSORCMP_ASSIGN_OR_RETURN(Tensor sum, MadeOfAlike(terms));
  if (!IsPlain(sum.type) || !IsFloat(sum.type) || SizeBytes(sum.type) == 1) {
    return Invalid(Info(sum.type).name, " cannot be summed; f64, f32, f16 and bf16 can");
  }
  sum.name = absl::StrCat("the sum of ", terms.front().name, " to ", terms.back().name);
  sum.source = std::make_shared<SumSource>(std::move(terms));
  return sum;
}

absl::StatusOr<Tensor> Replicated(std::vector<Tensor> copies) {
  if (copies.size() == 1) return std::move(copies[0]);
  TENSORCMP_ASSIGN_OR_RETURN(Tensor same, MadeOfAlike(copies));
  same.holder_of = copies[0].holder_of;
  same.source = std::make_shared<ReplicatedSource>(std::move(copies));
  return same;
}

absl::StatusOr<Tensor> Slice(const Tensor& tensor, const Dims& offset, const Dims& shape) {
  TENSORCMP_ASSIGN_OR_RETURN(Tensor part, MadeOfAlike({tensor}));
  TENSORCMP_RETURN_IF_ERROR(CheckInside(offset, shape, tensor.shape));
  part.shape = shape;
  part.origin = absl::HashOf(part.origin, offset, shape);
  part.source = CountOf(shape) == 0
                    ? tensor.source
                    : std::make_shared<BoxSource>(tensor, BoxInWhole(offset, shape, tensor.shape));
  if (tensor.holder_of == nullptr) return part;
  part.holder_of = std::make_shared<HolderOf>(
      [holder_of = tensor.holder_of, offset](const Dims& first, const Dims& last) {
        return (*holder_of)(Moved(first, offset, 1), Moved(last, offset, 1));
      });
  return part;
}

}  // namespace tensorcmp

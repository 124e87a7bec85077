#include "core/explain/reader.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/pass/span_reader.h"
#include "core/sources/unpacked.h"

namespace tensorcmp {
namespace {

// Elements this near each other are read together.
constexpr int64_t kNearElements = 512;

void WidenAll(DType type, const std::byte* data, int64_t first, std::span<double> out) {
  VisitType(type, [&](auto t) {
    using T = decltype(t);
    for (int64_t i = 0; i < std::ssize(out); ++i) {
      out[i] = Widen<T>(LoadAs<typename T::Bits>(data, first + i));
    }
  });
}

// Returns where a dense operand has the value that serves an element. Packed values share a byte.
int64_t ByteOffset(const OperandTypes& types, int role, int64_t index) {
  return (index >> types.Shift(role)) * Info(types.of[role]).bits / 8;
}

}  // namespace

bool PairReader::has_even_grain() const {
  return std::ranges::any_of(kSides, [&](Role side) {
    return !IsFloat(plan().types.of[side]) && !IsComplex(plan().types.of[side]);
  });
}

absl::Status PairReader::Lose(absl::Status cause) {
  is_lost_ = true;
  return cause;
}

absl::StatusOr<PairReader::Range> PairReader::ReadToHost(int64_t first, int64_t count,
                                                         const Picked& picked) {
  const OperandTypes& types = plan().types;
  Range range;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!types.Has(role)) continue;
    const Source& source = *pair_.operands[role]->source;
    const int64_t from = types.Stored(role, first), size = types.Stored(role, count);
    if (!picked[role].empty()) {
      const auto room = MakeBuffer(types.Bytes(role, count));
      range.data[role] = room.get(), range.leases[role] = room;
      continue;
    }
    absl::StatusOr<Bytes> bytes = !source.memory().is_host()
                                      ? ReadOnHost(source, types.of[role], from, size)
                                      : source.ReadOn(backend_, from, size);
    if (!bytes.ok()) return Lose(bytes.status());
    range.data[role] = bytes->data;
    range.leases[role] = std::move(bytes->lease);
  }
  return range;
}

// A copy for each point would wait for the GPU thousands of times.
absl::StatusOr<PairReader::Picked> PairReader::Pick(const std::vector<int64_t>& indices) {
  const OperandTypes& types = plan().types;
  Picked picked;
  for (int role = 0; role < kRoleCount && !indices.empty(); ++role) {
    if (!types.Has(role) || pair_.memory[role].is_host()) continue;
    const Source& source = *pair_.operands[role]->source;
    if (source.strided() == nullptr && source.address() == nullptr) continue;
    const int64_t size = SizeBytes(types.of[role]);
    const StridedArray dense{source.address(), {static_cast<int>(size), 1, {{{count(), size}}}}};
    std::vector<int64_t> own(indices.size());
    std::ranges::transform(indices, own.begin(),
                           [&](int64_t i) { return ByteOffset(types, role, i) / size; });
    picked[role].resize(own.size() * size);
    const absl::Status status = PickFromGpu(source.strided() != nullptr ? *source.strided() : dense,
                                            own, picked[role].data());
    if (!status.ok()) return Lose(status);
  }
  return picked;
}

int64_t PairReader::MaxHostCount() const {
  int64_t piece_bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!plan().types.Has(role)) continue;
    const bool in_place =
        pair_.operands[role]->source->address() != nullptr && pair_.memory[role].is_host();
    piece_bytes += plan().types.Bytes(role, kPieceElements) / (in_place ? kHostDiscount : 1);
  }
  return kPieceElements * static_cast<int64_t>(std::bit_floor<uint64_t>(kBatchBytes / piece_bytes));
}

absl::Status PairReader::ForEachSpan(int64_t tile_bytes,
                                     absl::FunctionRef<void(Span, Batch&)> queue) {
  ByRole<bool> roles{};
  for (int role = 0; role < kRoleCount; ++role) roles[role] = plan().types.Has(role);
  SpanReader reader(pair_, roles);
  const int64_t most = reader.MaxCount(tile_bytes);
  for (int64_t first = 0; first < count(); first += most) {
    TENSORCMP_RETURN_IF_ERROR(pause_());
    Batch batch;
    const absl::StatusOr<Span> span =
        reader.Read(backend_, first, std::min(most, count() - first), {}, batch);
    if (!span.ok()) return Lose(span.status());
    queue(*span, batch);
    TENSORCMP_RETURN_IF_ERROR(batch.Run(backend_));
  }
  return absl::OkStatus();
}

absl::Status PairReader::Reduce(Tally& tally) {
  return ForEachSpan(tally.is_ordered() ? tally.tile_bytes() : 0, [&](Span span, Batch& batch) {
    batch.spans.emplace_back(span).tally = &tally;
  });
}

void PairReader::AddPoints(const Range& range, int64_t position, int64_t index, Point* out) const {
  const GeneralValues g = ValuesAt(plan(), range.data, position);
  const bool is_masked = IsMasked(plan(), range.data, position, g.whole);
  for (int part = 0; part < parts(); ++part) {
    const Values& v = part == 0 ? g.real : g.imaginary;
    double grain = g.step;
    for (const Role side : kSides) {
      if (plan().types.Has(ScaleOf(side))) continue;
      const DType type = plan().types.of[side];
      const UlpScale scale = UlpScaleOf(IsComplex(type) ? Info(type).carrier : type);
      grain = std::max(grain, Ulp(scale, std::max(std::abs(v.x), std::abs(v.r))));
    }
    out[part] = is_masked ? Point{index, part, kNotANumber, kNotANumber, 0, true}
                          : Point{index, part, v.x, v.r, grain};
  }
}

absl::StatusOr<Points> PairReader::PointsAt(const std::vector<int64_t>& indices) {
  std::vector<std::pair<int64_t, size_t>> sorted(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) sorted[i] = {indices[i], i};
  std::ranges::sort(sorted);
  // Packed types and scales are read from the start of a run.
  const int64_t unit = plan().is_general ? kRunElements : 1;
  Points points(indices.size() * parts());
  TENSORCMP_ASSIGN_OR_RETURN(const Picked picked, Pick(indices));
  for (size_t next = 0, end = 0; next < sorted.size();) {
    const int64_t first = sorted[next].first / unit * unit;
    int64_t last = first;
    for (; end < sorted.size(); ++end) {
      const int64_t index = sorted[end].first;
      if (index > last && (index > last + kNearElements || last > first + kPieceElements)) break;
      last = std::min(index / unit * unit + unit, count()) - 1;
    }
    TENSORCMP_RETURN_IF_ERROR(pause_());
    TENSORCMP_ASSIGN_OR_RETURN(const Range range, ReadToHost(first, last + 1 - first, picked));
    for (; next < end; ++next) {
      const auto [index, place] = sorted[next];
      for (int role = 0; role < kRoleCount; ++role) {
        const size_t size = picked[role].size() / indices.size();
        if (size == 0) continue;
        std::copy_n(&picked[role][place * size], size,
                    const_cast<std::byte*>(range.data[role]) +
                        ByteOffset(plan().types, role, index - first));
      }
      AddPoints(range, index - first, index, &points[place * parts()]);
    }
  }
  return points;
}

absl::Status PairReader::ForEachRun(int64_t first, int64_t last, const VisitValues& visit) {
  constexpr int64_t kAtOnce = 2048;
  for (first -= first % kRunElements; first <= last; first += MaxHostCount()) {
    TENSORCMP_RETURN_IF_ERROR(pause_());
    const int64_t count = std::min(MaxHostCount(), last + 1 - first);
    TENSORCMP_ASSIGN_OR_RETURN(const Range range, ReadToHost(first, count));
    backend_.ForEach((count + kAtOnce - 1) / kAtOnce, [&](size_t task) {
      const int64_t start = static_cast<int64_t>(task) * kAtOnce;
      const int64_t size = std::min(kAtOnce, count - start);
      double all[2][2 * kAtOnce];
      const std::span x(all[kActual], size * parts()), r(all[kExpected], size * parts());
      if (!plan().is_general) {
        WidenAll(plan().types.of[kActual], range.data[kActual], start, x);
        WidenAll(plan().types.of[kExpected], range.data[kExpected], start, r);
      }
      for (int64_t i = 0; i < size && plan().is_general; ++i) {
        const GeneralValues g = ValuesAt(plan(), range.data, start + i);
        x[i] = g.real.x, r[i] = g.real.r;
        if (parts() == 2) x[size + i] = g.imaginary.x, r[size + i] = g.imaginary.r;
      }
      for (int64_t i = 0; i < std::ssize(x) && plan().is_masked; ++i) {
        if (IsMasked(plan(), range.data, start + i % size, {x[i], r[i]})) x[i] = r[i] = kNotANumber;
      }
      visit(x, r);
    });
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp
